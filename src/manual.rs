//! Makes doctests of the Rust examples in the README and the manual.

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages!(collectives programming);

#[doc = include_str!("../README.md")]
mod readme {}
