import pytest

from check_layers import faults


@pytest.mark.parametrize(
    ("path", "included", "fault"),
    [
        ("src/files/a.cpp", '"profile/key.h"', None),
        ("src/capture/a.cpp", "<ATen/record_function.h>", None),
        ("hooks/a.cpp", "<stepscope/profiler.h>", None),
        ("src/profile/a.cpp", '"files/summary.h"', "src/files is above src/profile"),
        ("src/profile/a.cpp", '"profile/../files/summary.h"', "by their path under src/"),
        ("src/files/a.cpp", "<c10/core/Device.h>", "may include LibTorch"),
        ("src/capture/recorder/a.h", "<ATen/ATen.h>", "may include LibTorch"),
        ("include/stepscope/a.h", "<torch/torch.h>", "may include LibTorch"),
        ("include/stepscope/core.h", "<stepscope/scope.h>", "must not depend on the profiler"),
        ("hooks/a.cpp", '"capture/capture.h"', "only public headers"),
        ("python_bindings/src/a.cpp", '"values.h"', None),
        ("python_bindings/src/a.cpp", '"capture/capture.h"', "use the public headers"),
        ("src/new/a.cpp", "<vector>", "in no layer"),
    ],
)
def test_layer_rules(tmp_path, path, included, fault):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include {included}\n")
    found = list(faults(tmp_path))
    assert [fault in line for line in found] == ([True] if fault else [])
