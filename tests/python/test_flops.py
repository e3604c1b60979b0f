"""FLOPs against arithmetic, and against torch.utils.flop_counter."""

import json

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import stepscope
from helpers import row_of
from test_against_torch import training

PRODUCTS = ("mm", "conv", "attention")


def tensor(*shape, device="cpu"):
    return torch.randn(*shape, device=device, requires_grad=True)


def recorded(work, **options):
    with stepscope.Profiler(with_flops=True, **options) as profiler:
        work()
    return profiler


def flops_of(source, words=("",)):
    rows = source.key_averages()
    return sum(row.flops or 0 for row in rows if any(word in row.key for word in words))


def counted_by_torch(work):
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def torchs_trace(work, **options):
    with torch.profiler.profile(record_shapes=True) as profiler:
        work()
    profiler.export_chrome_trace("torch.json")
    return stepscope.load("torch.json", **options)


def both_ways(layer, *shapes):
    inputs = [tensor(*shape) for shape in shapes]
    return lambda: layer(*inputs).sum().backward()


def math_attention(*inputs):
    with sdpa_kernel(SDPBackend.MATH):
        return functional.scaled_dot_product_attention(*inputs)


CASES = {
    "linear": (nn.Linear(20, 30), (5, 7, 20)),
    "broadcast matmul": (torch.matmul, (2, 1, 3, 4), (5, 4, 6)),
    "baddbmm": (torch.baddbmm, (2, 3, 5), (2, 3, 4), (2, 4, 5)),
    "einsum": (lambda a, b: torch.einsum("bij,bkj->bik", a, b), (2, 3, 4), (2, 5, 4)),
    "conv1d": (nn.Conv1d(3, 4, 5, stride=2, padding=1), (2, 3, 31)),
    "conv2d": (nn.Conv2d(3, 4, (3, 2), (2, 1), (1, 0), dilation=2), (2, 3, 15, 12)),
    "conv2d, no batch": (nn.Conv2d(3, 4, 3), (3, 9, 9)),
    "conv2d, same": (nn.Conv2d(3, 4, 3, padding="same"), (2, 3, 9, 9)),
    "conv2d, reflected": (nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"), (2, 3, 9, 9)),
    "conv3d": (nn.Conv3d(2, 3, 3, padding=1), (1, 2, 5, 6, 7)),
    "transposed 1d": (nn.ConvTranspose1d(3, 4, 3, stride=2), (2, 3, 9)),
    "transposed 2d": (nn.ConvTranspose2d(3, 4, 4, 2, 1, output_padding=1), (2, 3, 6, 7)),
    "transposed 3d": (nn.ConvTranspose3d(2, 3, 2, stride=2), (1, 2, 3, 4, 5)),
    "attention": (math_attention, (2, 3, 8, 16), (2, 3, 10, 16), (2, 3, 10, 4)),
}


def test_a_convolution_both_ways(engine):
    work = both_ways(nn.Conv2d(3, 8, 3, bias=False), (1, 3, 32, 32))
    profiler = recorded(work, engine=engine)
    assert row_of(profiler, "aten::conv2d").flops == 388_800
    assert row_of(profiler, "aten::convolution_backward").flops == 777_600
    assert row_of(profiler, "aten::convolution").flops is None
    assert row_of(profiler, "aten::conv2d").bytes_moved == 4 * (3 * 32 * 32 + 8 * 27 + 8 * 900)


@pytest.mark.parametrize("backend", [SDPBackend.MATH, SDPBackend.FLASH_ATTENTION])
def test_attention_counts_once_whichever_kernel_runs(backend, engine):
    query = torch.randn(1, 12, 64, 64)
    with sdpa_kernel(backend):
        profiler = recorded(
            lambda: functional.scaled_dot_product_attention(query, query, query), engine=engine
        )
    assert flops_of(profiler) == 12_582_912


@pytest.mark.parametrize("name", CASES)
def test_products_equal_flop_counters(name, engine):
    work = both_ways(*CASES[name])
    expected = counted_by_torch(work)
    assert expected > 0
    assert flops_of(recorded(work, engine=engine), PRODUCTS) == expected
    assert flops_of(torchs_trace(work), PRODUCTS) == expected


def test_a_whole_model_equals_flop_counter():
    train = training("resnet18")
    assert flops_of(recorded(lambda: train(None)), PRODUCTS) == counted_by_torch(
        lambda: train(None)
    )


def test_fused_attention_equals_flop_counters_formulas():
    from torch.utils.flop_counter import sdpa_backward_flop_count, sdpa_flop_count

    shapes = [(2, 3, 8, 16), (2, 3, 10, 16), (2, 3, 10, 16)]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        profiler = recorded(both_ways(functional.scaled_dot_product_attention, *shapes))
    expected = sdpa_flop_count(*shapes) + sdpa_backward_flop_count(shapes[0], *shapes)
    assert flops_of(profiler, PRODUCTS) == expected


@pytest.mark.parametrize("kind", [nn.Conv2d, nn.ConvTranspose2d])
def test_each_gradient_of_a_grouped_convolution_costs_one_forward_pass(kind):
    layer, images = kind(8, 16, 3, groups=4), tensor(2, 8, 10, 10)
    forward = counted_by_torch(lambda: layer(images))
    assert flops_of(recorded(lambda: layer(images).sum().backward()), PRODUCTS) == 3 * forward
    images = images.detach()
    assert flops_of(recorded(lambda: layer(images).sum().backward()), PRODUCTS) == 2 * forward


@pytest.mark.parametrize(
    ("work", "per_element"),
    [
        (lambda x: x + x[0], 1),
        (torch.relu, 1),
        (lambda x: x.addcmul(x, x), 3),
        (lambda x: x.mean(), 1),
        (lambda x: x.softmax(1), 5),
        (lambda x: functional.layer_norm(x, (10,)), 7),
        (lambda x: functional.batch_norm(x, None, None, training=True), 7),
        (lambda x: functional.batch_norm(x, x[0], x[1].detach(), training=False), 2),
        (lambda x: torch._foreach_mul([x, x], 2.0), 2),
    ],
)
def test_elementwise_work_counts_once(work, per_element):
    values = torch.ones(6, 10)
    assert flops_of(recorded(lambda: work(values))) == 60 * per_element


def test_no_formula_is_unknown_and_not_zero():
    dense = torch.eye(50)
    sparse = dense.to_sparse()
    profiler = recorded(lambda: (dense.sort(), dense.clone(), torch.mm(sparse, dense)))
    assert row_of(profiler, "aten::sort").flops is None
    assert row_of(profiler, "aten::mm").flops is None
    assert row_of(profiler, "aten::copy_").flops == 0
    rows = json.loads(profiler.key_averages().to_json())["rows"]
    assert {row["key"]: row["flops"] for row in rows}["aten::sort"] is None


def test_vmap_counts_the_whole_batch():
    matrix, vectors = torch.ones(64, 64), torch.ones(10, 64)

    def work():
        torch.vmap(lambda vector: matrix.mv(vector))(vectors)

    assert flops_of(recorded(work)) == counted_by_torch(work) == 10 * 2 * 64 * 64


def test_rates_are_set_against_the_peak():
    square = torch.ones(64, 64)
    peak = stepscope.Peak(1e12, 1e11)
    profiler = recorded(lambda: (square @ square, square + square), peak=peak, output_dir="run")
    row = row_of(profiler, "aten::mm", group_by_input_shape=True)
    assert row.flops_per_second == pytest.approx(2 * 64**3 / row.cpu_time_total * 1e6)
    assert row.arithmetic_intensity == pytest.approx(2 * 64 / 12)
    assert row.peak_share == pytest.approx(row.flops_per_second / 1e12)
    for source in (profiler, "run", profiler.trace_files()[0]):
        work = stepscope.analyze(source).ranks[0].work
        assert work.flops == flops_of(profiler) == 2 * 64**3 + 64**2
        assert [(each.op, each.bound) for each in work.operators] == [
            ("aten::mm", "compute"),
            ("aten::add", "memory"),
        ]
    halved = stepscope.load("run", peak=stepscope.Peak(5e11))
    assert row_of(halved, "aten::mm").peak_share == pytest.approx(2 * row.peak_share)


def test_work_off_the_host_has_no_rate():
    square = torch.ones(64, 64, device="meta")
    row = row_of(recorded(lambda: square @ square), "aten::mm")
    assert (row.flops, row.flops_per_second) == (2 * 64**3, None)


def test_measuring_the_peak_disturbs_nothing():
    state = torch.get_rng_state()
    with stepscope.Profiler() as profiler:
        peak = stepscope.measure_peak()
    assert peak.flops_per_second > 0 < peak.bytes_per_second
    assert torch.equal(state, torch.get_rng_state())
    assert len(profiler.key_averages()) == 0


def test_a_peak_that_cannot_be_used_is_refused():
    with pytest.raises(ValueError, match="with_flops"):
        stepscope.Profiler(peak=stepscope.Peak(1e12))
    with pytest.raises(ValueError, match="a peak rate is -1"):
        stepscope.Profiler(with_flops=True, peak=stepscope.Peak(-1))
    with stepscope.Profiler(output_dir="run"):
        torch.ones(2)
    with pytest.raises(ValueError, match="no FLOPs; profile with with_flops"):
        stepscope.load("run", peak=stepscope.Peak(1e12))
