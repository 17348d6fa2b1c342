//! Run one program on many machines over plain TCP.
