//! Why a value cannot be encoded or decoded: its type, the field, the cause and the remedy.

use std::fmt::{self, Display};

/// How many steps of a path are shown, from the innermost on.
const PATH_STEPS: usize = 12;

const MUST_AGREE: &str = "make the type's `Deserialize` accept what its `Serialize` writes, as \
                          JSON and every other self-describing format need";

/// A value cannot be encoded or decoded. The text names its type, the field and the remedy.
#[derive(Debug)]
pub struct ValueError(Box<ErrorDetails>);

#[derive(Debug)]
struct ErrorDetails {
    /// "encode" or "decode", and the type of the whole value.
    action: (&'static str, &'static str),
    /// Such as `.name` and `[3]`, innermost first.
    path: Vec<String>,
    cause: String,
    remedy: Option<String>,
    is_too_deep: bool,
}

impl ValueError {
    #[cold]
    fn new(cause: impl Display, remedy: Option<&str>) -> ValueError {
        ValueError(Box::new(ErrorDetails {
            action: ("", ""),
            path: Vec::new(),
            cause: cause.to_string(),
            remedy: remedy.map(str::to_owned),
            is_too_deep: false,
        }))
    }

    #[cold]
    pub(super) fn malformed() -> ValueError {
        ValueError::new("the bytes are not an encoded value", None)
    }

    pub(super) fn too_deep(depth: u32) -> ValueError {
        let mut error = ValueError::new(
            format_args!("it is nested {depth} levels deep, and the stack has no room for more"),
            Some("keep its parts in a `Vec` and link them by index, or use a larger stack"),
        );
        error.0.is_too_deep = true;
        error
    }

    pub(super) fn is_too_deep(&self) -> bool {
        self.0.is_too_deep
    }

    pub(super) fn ambiguous_field(written: &str, read: &str) -> ValueError {
        let remedy = format!(
            "if they are one field, give it `#[serde(alias = \"{written}\")]`; if they are two, \
             use `#[serde(skip)]` in place of a skip on one side"
        );
        ValueError::new(
            format_args!("field `{written}` is written where field `{read}` is read"),
            Some(&remedy),
        )
    }

    #[cold]
    pub(super) fn skipped_by_position(written: usize, read: usize) -> ValueError {
        ValueError::new(
            format_args!("{written} unnamed fields are written and {read} are read"),
            Some("give the fields names, or skip the same ones on both sides"),
        )
    }

    #[cold]
    pub(super) fn buffered_binary_form() -> ValueError {
        ValueError::new(
            "it has a binary form, which serde cannot read within a tagged, untagged or flattened type",
            Some("wrap it, or the whole value, in `superstep::Readable`"),
        )
    }

    #[cold]
    pub(super) fn in_field(self, name: &str) -> ValueError {
        self.within(format_args!(".{name}"))
    }

    #[cold]
    pub(super) fn in_variant(self, name: &str) -> ValueError {
        self.within(format_args!("::{name}"))
    }

    #[cold]
    pub(super) fn in_element(self, index: usize) -> ValueError {
        self.within(format_args!("[{index}]"))
    }

    fn within(mut self, step: fmt::Arguments<'_>) -> ValueError {
        match self.0.path.len() {
            ..PATH_STEPS => self.0.path.push(step.to_string()),
            PATH_STEPS => self.0.path.push("…".to_owned()),
            _ => {}
        }
        self
    }

    #[cold]
    pub(super) fn of_type<T: ?Sized>(mut self, action: &'static str) -> ValueError {
        self.0.action = (action, std::any::type_name::<T>());
        self
    }
}

impl Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ErrorDetails { action: (action, type_name), path, cause, remedy, .. } = &*self.0;
        // Serde may make this text part of another error, before the type is known.
        if type_name.is_empty() {
            return f.write_str(cause);
        }
        write!(f, "cannot {action} `{type_name}`")?;
        if !path.is_empty() {
            write!(f, " at `{}`", path.iter().rev().map(String::as_str).collect::<String>())?;
        }
        write!(f, ": {cause}")?;
        remedy.as_ref().map_or(Ok(()), |remedy| write!(f, ". Remedy: {remedy}"))
    }
}

impl std::error::Error for ValueError {}

impl serde::ser::Error for ValueError {
    fn custom<T: Display>(cause: T) -> ValueError {
        let remedy =
            "send only what the type's `Serialize` accepts, which excludes skipped variants";
        ValueError::new(cause, Some(remedy))
    }
}

impl serde::de::Error for ValueError {
    fn custom<T: Display>(cause: T) -> ValueError {
        ValueError::new(cause, Some(MUST_AGREE))
    }

    fn missing_field(field: &'static str) -> ValueError {
        ValueError::new(
            format_args!("field `{field}` is read but was not written"),
            Some("give it `#[serde(default)]`, or do not skip it"),
        )
    }

    fn unknown_variant(variant: &str, _: &'static [&'static str]) -> ValueError {
        ValueError::new(
            format_args!("variant `{variant}` is written but cannot be read"),
            Some("do not skip it when deserializing, or give it that name with `#[serde(alias)]`"),
        )
    }
}
