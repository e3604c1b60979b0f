import os
import subprocess

import pytest

from check_layers import CORE, faults, upward_calls


@pytest.mark.parametrize(
    ("path", "included", "fault"),
    [
        ("src/formats/a.cpp", '"model/key.h"', None),
        ("src/capture/a.cpp", "<ATen/record_function.h>", None),
        ("hooks/a.cpp", "<stepscope/profiler.h>", None),
        ("src/model/a.cpp", '"formats/summary.h"', "src/formats is above src/model"),
        ("src/model/a.cpp", '"model/../formats/summary.h"', "by their path under src/"),
        ("src/formats/a.cpp", "<c10/core/Device.h>", "may include LibTorch"),
        ("src/capture/recorder/a.h", "<ATen/ATen.h>", "may include LibTorch"),
        ("include/stepscope/a.h", "<torch/torch.h>", "may include LibTorch"),
        ("include/stepscope/core.h", "<stepscope/scope.h>", "must not depend on the profiler"),
        ("include/stepscope/a.h", '"base/text.h"', "src/base is above include"),
        ("python_bindings/src/a.cpp", '"values.h"', None),
        ("src/cli/a.cpp", '"capture/session/session.h"', "without LibTorch"),
        ("src/new/a.cpp", "<vector>", "in no layer"),
    ],
)
def test_layer_rules(tmp_path, path, included, fault):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include {included}\n")
    found = list(faults(tmp_path))
    assert [fault in line for line in found] == ([True] if fault else [])


def test_a_call_to_a_higher_layer_is_found_in_the_objects(tmp_path):
    objects = tmp_path / "src" / "CMakeFiles" / "stepscope_core_objects.dir" / "Unity"
    objects.mkdir(parents=True)
    code = {
        "src/base": "void low() {}",
        "src/tables": "void low(); void high(); void middle() { low(); high(); }",
        "src/analysis": "void middle(); void high() { middle(); }",
    }
    for layer in CORE:
        unit = objects / f"unity_{layer.removeprefix('src/')}_cxx.cxx.o"
        subprocess.run(
            [os.environ.get("CXX", "c++"), "-c", "-xc++", "-", "-o", unit],
            input=f"namespace stepscope {{ {code.get(layer, '')} }}",
            text=True,
            check=True,
        )
    assert list(upward_calls(tmp_path)) == [
        "src/tables calls stepscope::high(), which is in src/analysis"
    ]
