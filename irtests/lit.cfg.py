# ruff: noqa: F821 - lit defines `config` and `lit_config`.
"""Copy this file beside your own tests to run them with `lit FOLDER`."""

import os
import sysconfig
import tempfile

import lit.formats

config.name = "costmodel"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params.get("out") or tempfile.mkdtemp(prefix="costmodel-lit-")
# costmodel and filecheck come from the environment that lit itself runs in.
config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
