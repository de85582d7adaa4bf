"""A fine-tuned transformer's weights, less what they say about the words that it was trained on."""

from bemps_core.learners.base import Arrays
from bemps_core.learners.pretrained import load_model


def with_pretrained_words(folder: str, weights: list[Arrays]) -> list[Arrays]:
    """Each model's weights, with the table of token embeddings as it is in `folder`.

    Training moves only the embeddings of tokens that occur, and those of one text together. So the difference from the
    public model would list the labelled rows' words, names and numbers.
    """
    network = load_model(folder, "AutoModel")
    table = network.get_input_embeddings().weight
    name = next(name for name, parameter in network.named_parameters() if parameter is table)
    return [one | {key: table.detach().numpy() for key in one if key.endswith(name)} for one in weights]
