//! Fills the marked parts of a page, and leaves the rest unchanged.

use anyhow::{Result, bail};

/// Puts `content` between the marks of `name`, which are appended if the page has none.
pub fn fill(page: &str, name: &str, content: &str) -> Result<String> {
    let (open, close) = (format!("<!-- compare:{name} -->"), format!("<!-- /compare:{name} -->"));
    let part = format!("{open}\n{}\n{close}", content.trim_end());
    let Some((before, rest)) = page.split_once(&open) else {
        return Ok(format!("{}\n\n{part}\n", page.trim_end()));
    };
    let Some((_, after)) = rest.split_once(&close) else { bail!("the page lacks {close}") };
    Ok(format!("{before}{part}{after}"))
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn only_the_marked_part_changes() {
        let page = fill("Intro\n", "a", "old").unwrap() + "\nOutro\n";
        let expected = "Intro\n\n<!-- compare:a -->\nnew\n<!-- /compare:a -->\n\nOutro\n";
        assert_eq!(fill(&page, "a", "new\n").unwrap(), expected);
        assert!(fill("<!-- compare:a -->\nOutro", "a", "new").is_err());
    }
}
