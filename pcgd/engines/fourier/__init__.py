"""The Fourier engine: the plain engine on a CPU, with cheaper forms of its convolutions and averages.

Torch's convolutions already run near a processor's peak rate, so only less arithmetic can beat them. The small
matrix products go through NumPy, whose BLAS has kernels for such sizes.
"""
