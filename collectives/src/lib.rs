//! Superstep's collective algorithms and the choice among them.
