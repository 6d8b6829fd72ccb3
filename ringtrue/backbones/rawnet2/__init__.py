"""RawNet2 (Tak et al., ICASSP 2021), for the checkpoint of the ASVspoof 2021 baseline."""
