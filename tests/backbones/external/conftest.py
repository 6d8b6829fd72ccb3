import pytest
import torch


@pytest.fixture(scope="module")
def network():
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        conv_dim=(4, 4),
        conv_kernel=(40, 20),
        conv_stride=(40, 20),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=1,
        classifier_proj_size=4,
        initializer_range=0.5,
        id2label={0: "Fake", 1: "Real"},
    )
    return transformers.Wav2Vec2ForSequenceClassification(config).eval()


@pytest.fixture
def folder(network, tmp_path):
    transformers = pytest.importorskip("transformers")
    folder = tmp_path / "my model, v2"
    network.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder
