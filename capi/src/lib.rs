//! BSPlib's C interface on Superstep.
