"""Tone mapping by dual-control diffusion, after Zhu et al., CVPR 2024."""
