"""Each architecture that `wav2vec.model` takes, against transformers' own hidden states."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from helpers import pinned_hub_model, voice, write_wav2vec

from akv import pretrained
from akv.errors import AkvError
from akv.features.feature import Training
from akv.features.stage import make_extractor, open_extractor
from akv.features.wav2vec import Wav2vec
from akv.features.wav2vec_files import count_layers, weight_files
from akv.nn.compute import Compute
from akv.nn.long_conv import LongConv
from akv.settings import load_settings

CPU = Compute.choose("cpu", "fp32")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
SIZES = dict(hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=48, conv_dim=[16] * 7)
SIZES |= dict(num_conv_pos_embedding_groups=2, initializer_range=0.2)
LARGE = dict(feat_extract_norm="layer", do_stable_layer_norm=True, conv_bias=True)
WHISPER = dict(d_model=32, encoder_layers=2, decoder_layers=1, encoder_attention_heads=2, decoder_attention_heads=2)
WHISPER |= dict(encoder_ffn_dim=48, decoder_ffn_dim=48, init_std=0.2, num_mel_bins=128)
ARCHITECTURES = {
    "wav2vec2": ("Wav2Vec2ForCTC", SIZES),
    "wav2vec2-large": ("Wav2Vec2Model", SIZES | LARGE),
    "wavlm": ("WavLMModel", SIZES),
    "wavlm-large": ("WavLMModel", SIZES | LARGE),
    "hubert": ("HubertModel", SIZES | dict(conv_pos_batch_norm=True)),
    "hubert-large": ("HubertForCTC", SIZES | LARGE),
    "data2vec": ("Data2VecAudioModel", SIZES),
    "whisper": ("WhisperForConditionalGeneration", WHISPER),
}


def save(name, folder, **options):
    torch.manual_seed(0)
    kind, sizes = getattr(transformers, ARCHITECTURES[name][0]), ARCHITECTURES[name][1]
    model = kind(kind.config_class(**sizes)).eval()
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)  # or the norms' scales and shifts would be 1 and 0
    model.save_pretrained(folder, **options)
    if name == "whisper":
        extractor = transformers.WhisperFeatureExtractor(feature_size=128)
    else:
        extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=name != "wavlm")
    extractor.save_pretrained(folder)
    return model.base_model, extractor


@torch.no_grad()
def stock_means(model, extractor, samples):
    inputs = extractor(samples, sampling_rate=16000, return_tensors="pt")[extractor.model_input_names[0]]
    output = (model.encoder if model.config.model_type == "whisper" else model)(inputs, output_hidden_states=True)
    earlier = output.hidden_states[:-1]
    if model.config.model_type == "wav2vec2" and model.config.do_stable_layer_norm:
        earlier = map(model.encoder.layer_norm, earlier)
    return np.array([states[0, : len(samples) // 320].mean(0) for states in (*earlier, output.last_hidden_state)])


@pytest.fixture(scope="module", params=ARCHITECTURES)
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return str(folder), *save(request.param, folder)


def test_every_layer_is_transformers_own_whether_or_not_the_model_is_cut_there(saved):
    source, samples = saved[0], voice()
    expected = stock_means(*saved[1:], samples)
    assert count_layers(source) == 2
    np.testing.assert_allclose(Wav2vec(source, 2, CPU).embed_layers(samples), expected, atol=2e-4)
    for layer in (0, 1):
        cut = Wav2vec(source, layer, CPU)
        np.testing.assert_allclose(cut.embed(samples), expected[layer], atol=2e-4)
        np.testing.assert_allclose(cut.embed_layers(samples), expected[: layer + 1], atol=2e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_gives_each_clip_its_own_embedding(saved, device, monkeypatch):
    monkeypatch.setattr("akv.features.wav2vec.WINDOW_SECONDS", 1)
    clips, alone = [voice(0.25), voice(0.61, seed=1), voice(1.3, seed=2)], Wav2vec(saved[0], 2, CPU)
    expected = np.array([alone.embed_layers(clip) for clip in clips])
    exact, rough = (
        Wav2vec(saved[0], 2, replace(Compute.choose(device, precision), batch_seconds=100))
        for precision in ("fp32", "bf16")
    )
    np.testing.assert_allclose(list(exact.embed_layers_all(iter(clips))), expected, atol=3e-4)
    for embedding, layers in zip(rough.embed_all(clips), expected, strict=True):
        assert np.corrcoef(embedding, layers[-1])[0, 1] > 0.995


def test_a_folder_as_transformers_saves_it_today(tmp_path):
    model, extractor = save("wavlm", tmp_path, max_shard_size="50KB")
    (tmp_path / "preprocessor_config.json").unlink()
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "<unk>": 1, "|": 2}')
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"))
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(tmp_path)
    shards = weight_files(str(tmp_path))
    assert len(shards) > 1 and not (tmp_path / "preprocessor_config.json").exists()
    expected = stock_means(model, extractor, voice())[-1]
    np.testing.assert_allclose(Wav2vec(str(tmp_path), 2, CPU).embed(voice()), expected, atol=2e-4)
    shards[-1].unlink()
    with pytest.raises(AkvError, match=f"holds no {shards[-1].name}"):
        Wav2vec(str(tmp_path), 2, CPU)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [("config", {"model_type": "bert"}, "is bert"), ("preprocessor_config", {"sampling_rate": 8000}, "8000 Hz")],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, file, change, message):
    save("hubert", tmp_path)
    path = tmp_path / f"{file}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(AkvError, match=message):
        Wav2vec(str(tmp_path), 2, CPU)


def test_real_whisper_tiny_matches_transformers():
    name, samples = "openai/whisper-tiny", voice()
    ours = Wav2vec(pinned_hub_model(name), 4, CPU).embed_layers(samples)
    folder = pretrained.model_file(name, "config.json").parent
    stock = transformers.WhisperModel.from_pretrained(folder).eval()
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(folder)
    np.testing.assert_allclose(ours, stock_means(stock, extractor, samples), atol=2e-3)


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="int8 is for x86")
def test_int8_is_close_to_fp32_and_an_extractor_keeps_to_it_on_any_processor(tmp_path, monkeypatch):
    write_wav2vec(tmp_path / "model")

    def made(precision, has_bf16):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
        settings = load_settings(
            None, [f"wav2vec.model={tmp_path}/model", "wav2vec.layer=last", f"precision={precision}"]
        )
        make_extractor("wav2vec", Training(tmp_path, None, None, None, 0), settings, "cpu")
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: not has_bf16)
        extractor = open_extractor(tmp_path, settings, "cpu")
        return extractor.options.int8, next(iter(extractor.embed([voice()])))

    cases = (("fp32", False), ("auto", True), ("auto", False), ("int8", True))
    quantised, (plain, _, chosen, forced) = zip(*(made(*case) for case in cases))
    assert quantised == (False, False, True, True) and np.array_equal(chosen, forced)
    assert 1e-4 < np.linalg.norm(chosen - plain) / np.linalg.norm(plain) < 0.02


@pytest.mark.parametrize("taps", [65, 128])
@pytest.mark.parametrize("frames", [1, 127, 128, 300])
def test_the_long_convolution_is_the_plain_one(taps, frames):
    plain, signal = torch.nn.Conv1d(12, 8, taps, padding=taps // 2, groups=4), torch.randn(2, 12, frames)
    torch.testing.assert_close(LongConv(plain)(signal), plain(signal), atol=1e-5, rtol=0)
