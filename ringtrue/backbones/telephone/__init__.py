"""The default backbone: a pretrained encoder over half-second blocks, and a head of ours."""
