# The build writes the module, from build_info.py.in.
VERSION: str
TORCH_VERSION: str
