"""Each way to install gives a package that works outside the checkout."""

import os
import re
import shutil
import sys

import pytest
import torch

from helpers import run_script
from manual import blocks
from programs import BUILD, ROOT, run

PIP_OPTIONS = ["--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir"]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def source(work):
    folder = work / "source"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", "build", ".*cache"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
        run(*git, *command)
    return folder


@pytest.fixture(scope="module")
def environment(work):
    werror = re.search(r"STEPSCOPE_WERROR:BOOL=(\w+)", (BUILD / "CMakeCache.txt").read_text())[1]
    return {
        **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        # With the paths and flags of the build under test, ccache has most objects already.
        "CCACHE_BASEDIR": str(work),
        "TMPDIR": str(work),
        "SKBUILD_BUILD_DIR": "build/wheel",
        "SKBUILD_CMAKE_DEFINE": f"STEPSCOPE_WERROR={werror}",
    }


@pytest.mark.parametrize("route", ["folder", "wheel", "git"])
def test_an_installed_package_runs_the_readmes_example(route, source, environment, tmp_path):
    pip = [sys.executable, "-m", "pip"]
    wanted = f"git+{source.as_uri()}" if route == "git" else source
    if route == "wheel":
        run(*pip, "wheel", *PIP_OPTIONS, source, env=environment)
        (wanted,) = tmp_path.glob("stepscope-*.whl")
    run(*pip, "install", *PIP_OPTIONS, "--target", "site", wanted, env=environment)
    shutil.rmtree(source / "build", ignore_errors=True)

    report = "print([line.split()[-1] for line in open('/proc/self/maps') if 'stepscope' in line])"
    script = blocks("python")["README-0"] + report
    output = run_script(script, env={**environment, "PYTHONPATH": "site"}).stdout
    assert re.search(r"aten::addmm .* 5  \[\[30\], \[128, 20\], \[20, 30\]", output)
    assert len(list(tmp_path.glob("log/*.pt.trace.json"))) == 1
    assert str(tmp_path / "site" / "stepscope" / "libstepscope.so") in output
    assert str(BUILD) not in output
    assert "aten::addmm" in run("site/bin/stepscope", "table", "log", env=environment).stdout
    training = (
        "import torch; w = torch.ones(1, requires_grad=True); sgd = torch.optim.SGD([w]);"
        "w.sum().backward(); sgd.step()"
    )
    command = ["site/bin/stepscope", "run", "--", sys.executable, "-c", training]
    assert route != "wheel" or "aten::add_" in run(*command, env=environment).stdout
    assert {"py.typed", "_C.pyi"} <= set(os.listdir("site/stepscope"))


def test_a_build_with_no_torch_gives_the_commands(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "bare")
    python = f"-DPython_EXECUTABLE={tmp_path}/bare/bin/python"
    result = run("cmake", "-S", ROOT, "-B", "b", "-DSTEPSCOPE_BUILD_PYTHON=ON", python, status=1)
    assert "pip install --no-build-isolation ." in result.stderr


def import_error(before):
    return run_script(f"{before}\nimport stepscope", status=1).stderr.splitlines()[-1]


def test_another_release_of_torch_gives_one_sentence():
    error = import_error("import torch; torch.__version__ = '2.99.0'")
    assert re.fullmatch(
        r"ImportError: stepscope was built against torch [\d.]+, but this is torch 2.99.0, so "
        r"rebuild it .*`pip install --no-build-isolation .*`\.",
        error,
    )


def test_a_missing_symbol_gives_one_sentence(tmp_path):
    package = shutil.copytree(BUILD / "python" / "stepscope", tmp_path / "stepscope")
    (extension,) = package.glob("_C*.so")
    (tmp_path / "needs.c").write_text(
        "extern int c10_only_in_another; int* p = &c10_only_in_another;"
    )
    run(os.environ.get("CC", "cc"), "-shared", "-fPIC", "needs.c", "-o", extension)
    error = import_error("")
    assert f"this is another build of torch {torch.__version__}" in error
    assert "symbol" not in error


def test_an_old_cpp_library_is_named(tmp_path):
    package = shutil.copytree(BUILD / "python" / "stepscope", tmp_path / "stepscope")
    (extension,) = package.glob("_C*.so")
    library = tmp_path / "libold.so"
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC"]
    (tmp_path / "has.c").write_text("int newer;")
    (tmp_path / "needs.c").write_text("extern int newer; int* p = &newer;")

    def build_library(version):
        (tmp_path / "versions").write_text(f"GLIBCXX_{version} {{ global: newer; }};")
        run(*compiler, "has.c", "-Wl,--version-script=versions", "-o", library)

    build_library("9.9")
    run(*compiler, "needs.c", library, "-o", extension)
    build_library("1.0")
    assert f"needs a newer C++ library than {library}, so build it" in import_error("")


def test_no_framework_is_needed():
    hidden = ["ignite", "lightning", "pytorch_lightning", "transformers", "pandas"]
    result = run_script(f"""
        import sys
        sys.modules.update(dict.fromkeys({hidden}))
        import stepscope
        with stepscope.profile() as prof:
            pass
        print(prof.key_averages().to_dicts())
    """)
    assert result.stdout == "[]\n"
