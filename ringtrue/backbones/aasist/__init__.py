"""AASIST and AASIST-L (Jung et al., ICASSP 2022), for the checkpoints that NAVER published.

`network` is the model as the paper has it, and `streaming` is how live calls run it.
"""
