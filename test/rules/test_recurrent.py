import numpy as np
import pytest

from support.differential import check, check_fails, const, normal, op

STEPS, BATCH, FEATURES, HIDDEN = 5, 3, 4, 6
LENGTHS = np.array([5, 1, 3], np.int32)


def weights(gates, directions):
    rows = gates * HIDDEN
    return [const(0.5 * normal(directions, *shape)) for shape in [(rows, FEATURES), (rows, HIDDEN), (2 * rows,)]]


def layer(operator, gates, states, direction, *extra, lengths=None, **attributes):
    directions = 2 if direction == "bidirectional" else 1
    initial = [normal(directions, BATCH, HIDDEN) for _ in range(states)]
    operands = [normal(STEPS, BATCH, FEATURES), *weights(gates, directions), lengths, *initial, *extra]
    return operator(*operands, direction=direction, hidden_size=HIDDEN, outputs=1 + states, **attributes)


@pytest.mark.parametrize(("operator", "gates", "states"), [("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)])
def test_directions_and_lengths(operator, gates, states):
    check(
        layer(getattr(op, operator), gates, states, "reverse"),
        layer(getattr(op, operator), gates, states, "bidirectional", lengths=LENGTHS, clip=0.8),
    )


def test_cell_variants():
    check(
        layer(op.GRU, 3, 1, "forward", linear_before_reset=1),
        layer(op.LSTM, 4, 2, "forward", normal(1, 3 * HIDDEN)),
        layer(op.LSTM, 4, 2, "forward", input_forget=1),
    )


def test_activations_share_out_their_parameters():
    names = ["HardSigmoid", "Softsign", "LeakyRelu", "Sigmoid", "ScaledTanh", "Elu"]
    parameters = {"activation_alpha": [0.3, 0.1, 1.5, 0.7], "activation_beta": [0.4, 0.6]}
    check(layer(op.LSTM, 4, 2, "bidirectional", activations=names, **parameters))


def test_batch_first_layout():
    x, h, parameters = normal(STEPS, BATCH, FEATURES), normal(2, BATCH, HIDDEN), weights(3, 2)
    attributes = {"direction": "bidirectional", "hidden_size": HIDDEN, "outputs": 2}
    y, last = op.GRU(x, *parameters, LENGTHS, h, **attributes)
    swapped = op.GRU(x.swapaxes(0, 1), *parameters, LENGTHS, h.swapaxes(0, 1), layout=1, **attributes)
    check(
        op.Sub(op.Transpose(y, perm=[2, 0, 1, 3]), swapped[0]),
        op.Sub(op.Transpose(last, perm=[1, 0, 2]), swapped[1]),
        expected=[np.zeros((BATCH, STEPS, 2, HIDDEN), np.float32), np.zeros((BATCH, 2, HIDDEN), np.float32)],
    )


def test_refuses_a_length_past_the_end():
    check_fails(layer(op.RNN, 1, 1, "forward", lengths=LENGTHS + 1), match="sequence_lens must lie between 0 and 5")
