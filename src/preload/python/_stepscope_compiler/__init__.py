"""Follows what `torch.compile` does: recompiles, graph breaks and fused kernels.

The other modules in this folder are also part of the `stepscope` package, through links.
"""
