//! Makes doctests of the Rust examples in the README and the manual.

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages!(collectives grids profiling programming testing tuning tutorial);

#[doc = include_str!("../README.md")]
mod readme {}
