"""Mels, the two converters, GAN training and vocoders."""
