"""Each loader on a small checkpoint in the real layout, and on real weights wherever they can be had."""

import functools
import http.server
import os
import tarfile
import threading

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from helpers import kaldi, pinned_hub_model, shared, voice, write_encoder, write_hifigan, write_wav2vec
from torch.nn import functional as F

from akv import pretrained
from akv.archives import read_ark, write_ark
from akv.conversion.converter import Converter
from akv.conversion.hifigan import HifiGan
from akv.conversion.hifigan_formats import read_checkpoint
from akv.corpus.audio import read_wav, write_wav
from akv.corpus.datadir import read_corpus
from akv.errors import AkvError
from akv.features.encoder import Encoder, EncoderOptions
from akv.features.pauses import without_pauses
from akv.features.tdnn import Tdnn, write_nnet3
from akv.features.wav2vec import AgeHead, Wav2vec
from akv.features.xvector import Xvector
from akv.features.xvector_model import import_xvector
from akv.nn.compute import Compute
from akv.pretrained import read_weights
from akv.settings import load_settings

CPU = Compute.choose("cpu", "fp32")
DEFAULT = load_settings("large")


def real(role):
    """A folder in AKV_TEST_<ROLE>, or with AKV_TEST_DOWNLOAD=1 the default's hub name or URL."""
    source = os.environ.get(f"AKV_TEST_{role.upper()}") or (
        os.environ.get("AKV_TEST_DOWNLOAD") and DEFAULT.pretrained[role]
    )
    return source or pytest.skip(f"real {role} weights: set AKV_TEST_DOWNLOAD=1 or AKV_TEST_{role.upper()}=folder")


def hifigan_as_published(state, mel, speechbrain):
    """The generator from its paper, on the checkpoint's own tensors."""

    def weights(name):
        g, v, bias = (state[f"{name}{'.conv' * speechbrain}.{part}"] for part in ("weight_g", "weight_v", "bias"))
        return torch._weight_norm(v, g, 0), bias

    def conv(name, x, dilation=1):
        weight, bias = weights(name)
        edge = dilation * (weight.shape[2] // 2)
        return F.conv1d(
            F.pad(x, (edge, edge), "reflect" if speechbrain else "constant"), weight, bias, dilation=dilation
        )

    def block(name, x):
        for m, dilation in enumerate((1, 3, 5)):
            x = x + conv(
                f"{name}.convs2.{m}", F.leaky_relu(conv(f"{name}.convs1.{m}", F.leaky_relu(x, 0.1), dilation), 0.1)
            )
        return x

    edge = 5 * speechbrain
    x = conv("conv_pre", F.pad(torch.from_numpy(mel).T[None], (edge, edge), "replicate"))
    for n, stride in enumerate((8, 8, 2, 2)):
        x = F.conv_transpose1d(F.leaky_relu(x, 0.1), *weights(f"ups.{n}"), stride, stride // 2)
        x = sum(block(f"resblocks.{3 * n + k}", x) for k in range(3)) / 3
    return conv("conv_post", F.leaky_relu(x)).tanh().flatten()[256 * edge :][: 256 * len(mel)].numpy()


@pytest.mark.parametrize("frames", [2, 600])
@pytest.mark.parametrize("speechbrain", [True, False])
def test_hifigan_is_exact_and_aligned_in_both_formats_and_after_export(tmp_path, speechbrain, frames):
    state, mel = (
        write_hifigan(tmp_path / "v", speechbrain),
        np.random.default_rng(0).standard_normal((frames, 80), np.float32),
    )
    read_checkpoint(str(tmp_path / "v")).save(tmp_path / "exported")
    for folder in ("v", "exported"):
        vocoder = HifiGan(read_checkpoint(str(tmp_path / folder)), CPU, folder)
        np.testing.assert_allclose(vocoder.synthesise(mel), hifigan_as_published(state, mel, speechbrain), atol=1e-5)
        assert vocoder.spec.rate == (16000 if speechbrain else 22050)


def test_hifigan_saved_by_newer_pytorch_loads_alike(tmp_path):
    state, expected = write_hifigan(tmp_path / "v", speechbrain=True), read_checkpoint(str(tmp_path / "v")).weights
    for old, new in (("weight_g", "original0"), ("weight_v", "original1")):
        state = {name.replace(old, f"parametrizations.weight.{new}"): tensor for name, tensor in state.items()}
    torch.save(state, tmp_path / "v/generator.ckpt")
    torch.testing.assert_close(read_checkpoint(str(tmp_path / "v")).weights, expected)


def test_a_checkpoint_from_before_pytorch_1_6_reads_as_it_was_saved_unless_cut_short(tmp_path):
    whole, path = torch.randn(4, 6), tmp_path / "old.pt"
    views = {"turned": whole.T, "part": whole[1:, ::2], "half": whole.half(), "steps": torch.tensor(7)}
    saved = {"views": views, "layer": torch.nn.Linear(3, 2).state_dict(), "own": torch.nn.Parameter(whole)}
    torch.save(saved, path, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_weights(path), saved, rtol=0, atol=0)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(AkvError, match="damaged"):
        read_weights(path)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("fault", ["missing", "shape", "plain tensors"])
def test_a_faulty_hifigan_is_an_error(tmp_path, fault, zipped):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    state = write_hifigan(tmp_path / "v", speechbrain=True)
    del state["ups.1.conv.bias"]
    state |= {"missing": {}, "shape": {"ups.1.conv.bias": torch.zeros(3)}, "plain tensors": {"x": Payload()}}[fault]
    torch.save(state, tmp_path / "v/generator.ckpt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(AkvError, match=fault):
        HifiGan(read_checkpoint(str(tmp_path / "v")), CPU, "v")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("which", ["authors", "speechbrain"])
def test_real_hifigan_resynthesises_real_speech(which):
    source = str(shared("hifigan_v2")) if which == "authors" else real("vocoder")
    converter, errors = Converter(None, DEFAULT.changed("vocoder", model=source), CPU), []
    for clip in list(read_corpus(shared("speechocean762")).clips.values())[::100]:
        samples, analyse = clip.recording.decode(), converter.vocoder.spec.analyse
        errors.append(np.abs(analyse(converter.convert(samples, None, None)) - analyse(samples)).mean())
    print(np.mean(errors))
    assert np.mean(errors) < 0.45


def stock_states(model, samples):
    inputs = transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt").input_values
    with torch.no_grad():
        return model(inputs, output_hidden_states=True)


@pytest.mark.parametrize("audeering", [True, False])
def test_wav2vec_is_the_stock_models_mean_at_any_depth(tmp_path, audeering):
    (model, _), samples = write_wav2vec(tmp_path / "w", audeering), voice()
    every = Wav2vec(str(tmp_path / "w"), 3, CPU).embed_layers(samples)
    np.testing.assert_allclose(every[3], stock_states(model, samples).last_hidden_state[0].mean(0), atol=1e-4)
    for layer in (0, 1):
        cut = Wav2vec(str(tmp_path / "w"), layer, CPU)
        assert len(cut.model.encoder.layers) == layer and np.array_equal(cut.embed(samples), every[layer])
    rough = Wav2vec(str(tmp_path / "w"), 3, Compute.choose("cpu", "bf16")).embed(samples)
    assert np.corrcoef(rough, every[3])[0, 1] > 0.995


def test_the_age_head_is_linear_tanh_linear_and_a_missing_tensor_is_an_error(tmp_path):
    _, weights = write_wav2vec(tmp_path / "w")
    source, embedding = str(tmp_path / "w"), torch.randn(32)
    age, gender = (
        weights[f"{h}.out_proj.weight"] @ (weights[f"{h}.dense.weight"] @ embedding + weights[f"{h}.dense.bias"]).tanh()
        + 0.4
        for h in ("age", "gender")
    )
    assert AgeHead(source).estimate(embedding.numpy()) == (pytest.approx(100 * age.item()), "fm"[gender[:2].argmax()])
    del weights["age.dense.bias"], weights["wav2vec2.encoder.layers.1.attention.q_proj.weight"]
    weights["wav2vec2.encoder.layer_norm.bias"] = torch.zeros(5)
    safetensors.torch.save_file(weights, tmp_path / "w/model.safetensors", {"format": "pt"})
    with pytest.raises(AkvError, match=r"age\.dense\.bias is missing"):
        AgeHead(source)
    with pytest.raises(AkvError, match=r"q_proj\.weight is missing\n.*layer_norm\.bias has the wrong shape"):
        Wav2vec(source, 3, CPU)


def test_an_embedding_does_not_depend_on_the_number_of_threads(tmp_path):
    write_wav2vec(tmp_path / "w", audeering=False)
    compute, clips, threads, embedded = Compute.choose("cpu"), [voice(2), voice(3)], torch.get_num_threads(), []
    for count in (1, 3):
        torch.set_num_threads(count)
        embedded.append(list(compute.each(Wav2vec(str(tmp_path / "w"), 3, compute).embed, clips)))
        assert torch.get_num_threads() == count
    torch.set_num_threads(threads)
    assert np.array_equal(*embedded)


def test_real_wav2vec2_base_matches_transformers():
    name, samples = "facebook/wav2vec2-base-960h", voice()
    ours = Wav2vec(pinned_hub_model(name), 3, CPU).embed(samples)
    stock = transformers.Wav2Vec2Model.from_pretrained(pretrained.model_file(name, "config.json").parent).eval()
    np.testing.assert_allclose(ours, stock_states(stock, samples).hidden_states[3][0].mean(0), atol=1e-3)


def test_real_audeering_gives_its_cards_output_for_silence():
    source = real("wav2vec")
    embedding = Wav2vec(source, 24, CPU).embed(np.zeros(16000, np.float32))
    assert embedding[:3] == pytest.approx([0.024444, 0.0508722, 0.04930823], abs=1e-4)
    assert AgeHead(source).estimate(embedding)[0] == pytest.approx(33.793, abs=0.01)


def trained_looking_tdnn():
    torch.manual_seed(0)
    network = Tdnn(30, 48, speakers=5)
    for _ in range(30):
        network(3 * torch.randn(4, 50, 30) + 1)
    return network.eval()


def test_kaldi_runs_the_tdnn_as_pytorch_does(tmp_path):
    network, frames = trained_looking_tdnn(), torch.randn(1, 200, 30) * 3 + 1
    write_nnet3(network, tmp_path)
    write_ark(tmp_path / "feats.ark", [("a", frames[0].numpy())])
    kaldi("nnet3-xvector-compute --min-chunk-size=25 final.raw ark:feats.ark ark:out.ark", tmp_path)
    ours = torch.from_numpy(read_ark(tmp_path / "out.ark")["a"].copy())
    assert len(ours) == 512 and F.cosine_similarity(ours, network(frames)[0], dim=0) > 0.9999


def xvector_of_a_voice(model, folder):
    return Xvector(None, folder / model).embed([voice()])[0]


def test_m7s_layout_loads_from_a_url_with_its_own_mfccs_and_output(tmp_path, monkeypatch):
    nnet = tmp_path / "0007_voxceleb_v2_1a/exp/xvector_nnet_1a"
    write_nnet3(trained_looking_tdnn(), nnet)
    classifier = "component name=c type=AffineComponent input-dim=512 output-dim=7\n"
    classifier += "component-node name=c component=c input=tdnn6.affine\noutput-node name=output input=c\n"
    kaldi("nnet3-init final.raw - whole.raw && mv whole.raw final.raw", nnet, classifier)
    (nnet / "extract.config").write_text("output-node name=output input=tdnn6.affine\n")
    with tarfile.open(tmp_path / "m7.tar.gz", "w:gz") as archive:
        archive.add(nnet.parents[1], nnet.parents[1].name)
    monkeypatch.setattr(pretrained, "CACHE", tmp_path / "cache")
    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        import_xvector(f"http://127.0.0.1:{server.server_port}/m7.tar.gz", tmp_path / "model")
        server.shutdown()
    assert "--num-mel-bins=30" in (tmp_path / "model/mfcc.conf").read_text()
    assert xvector_of_a_voice("model", tmp_path).shape == (512,)
    with pytest.raises(AkvError, match="feature settings are unknown"):
        import_xvector(str(nnet.rename(tmp_path / "unknown")), tmp_path / "other")


def test_a_models_conf_cannot_run_a_command(tmp_path):
    write_nnet3(trained_looking_tdnn(), tmp_path / "model")
    (tmp_path / "model/vad.conf").write_text("")
    options = ["--num-ceps=30", "--num-mel-bins=30", "--vtln-map=ark:touch ran |", "--write-utt2dur=ark:| touch ran"]
    (tmp_path / "model/mfcc.conf").write_text("\n".join(options) + "\n")
    assert xvector_of_a_voice("model", tmp_path).shape == (512,) and not (tmp_path / "ran").exists()


def test_real_m7(tmp_path):
    import_xvector(real("xvector"), tmp_path / "model")
    vector = xvector_of_a_voice("model", tmp_path)
    assert vector.shape == (512,) and vector.std() > 0.01


def test_wespeakers_exports_get_kaldis_mean_free_hamming_filter_banks(tmp_path):
    write_wav(tmp_path / "a.wav", voice())
    encoder = DEFAULT.changed("encoder", model=str(write_encoder(tmp_path / "e"))).feature("encoder")
    kaldi(
        "compute-fbank-feats --num-mel-bins=80 --window-type=hamming --dither=0 scp:- ark:f.ark", tmp_path, "a a.wav\n"
    )
    ours = encoder.embed_one(read_wav(tmp_path / "a.wav"))
    np.testing.assert_allclose(ours, read_ark(tmp_path / "f.ark")["a"].var(axis=0), rtol=1e-3)


def test_3d_speakers_exports_get_torchaudios_default_filter_banks_of_their_own_size(tmp_path):
    import onnx
    from torchaudio.compliance.kaldi import fbank

    model = onnx.load(write_encoder(tmp_path / "e") / "voxceleb_resnet34_LM.onnx")
    (source,), (result,), (square, mean) = model.graph.input, model.graph.output, model.graph.node
    source.name, result.name, square.input[:], mean.output[:] = "feature", "embedding", ["feature"] * 2, ["embedding"]
    source.type.tensor_type.shape.dim[2].dim_value = result.type.tensor_type.shape.dim[1].dim_value = 60
    onnx.save(model, tmp_path / "m.onnx")
    expected = fbank(torch.from_numpy(voice())[None], num_mel_bins=60, dither=0).numpy().var(axis=0)
    ours = Encoder(EncoderOptions(model=str(tmp_path), file="m.onnx")).embed_one(voice())
    np.testing.assert_allclose(ours, expected, rtol=1e-3)


def test_real_wespeaker_tells_voices_apart():
    encoder = DEFAULT.changed("encoder", model=real("encoder")).feature("encoder")
    a, b, c = (
        v / np.linalg.norm(v) for v in encoder.embed([voice(3, 110), voice(3, 110, seed=1), voice(3, 240, 1.25)])
    )
    assert len(a) == 256 and a @ b > a @ c


def test_skipping_pauses_keeps_the_speech():
    speech, pause = voice(1), np.zeros(16000, np.float32)
    kept = without_pauses(np.concatenate([pause, speech, pause, speech]))
    assert 30000 < len(kept) < 35000 and np.square(kept).sum() == pytest.approx(2 * np.square(speech).sum(), rel=0.01)
