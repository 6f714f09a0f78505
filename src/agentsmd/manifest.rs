//! Writes a list of MCP tools out as a section for an AGENTS.md.

use std::collections::HashSet;

use serde_json::Value;

use crate::sys::json::one_or_many;
use crate::sys::text::printable;

/// What [`generate_agentsmd`] wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    /// The section, ending in one newline.
    pub markdown: String,
    /// How many tools it describes.
    pub tools: usize,
}

/// Why a manifest cannot be read. Its message names the cause.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ManifestError(Mistake);

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("it is not valid JSON: {0}")]
    Json(String),
    #[error("it is an error reply, not a list of tools: {0}")]
    ErrorReply(String),
    #[error(
        "it has no list of tools; give {{\"tools\": [...]}}, a bare list or a tools/list reply"
    )]
    NoList,
    #[error("tool {0} is not an object such as {{\"name\": \"search\"}}")]
    BadTool(usize),
}

/// Describes the tools of `manifest` in Markdown, under a second-level `heading`.
///
/// The manifest is JSON: `{"server": NAME, "tools": [...]}`, a bare list of tools, or a whole
/// JSON-RPC reply to `tools/list`.
///
/// # Errors
///
/// When `manifest` is none of those.
///
/// # Examples
///
/// ```
/// use rappmcp::agentsmd::generate_agentsmd;
///
/// let section = generate_agentsmd(r#"[{"name": "search"}]"#, "Tools")?;
/// assert!(section.markdown.starts_with("## Tools"));
/// assert_eq!(section.tools, 1);
/// # Ok::<(), rappmcp::agentsmd::ManifestError>(())
/// ```
pub fn generate_agentsmd(manifest: &str, heading: &str) -> Result<Section, ManifestError> {
    let whole: Value = serde_json::from_str(manifest.trim_start_matches('\u{feff}'))
        .map_err(|error| ManifestError(Mistake::Json(error.to_string())))?;
    if let Some(error) = whole.get("error").filter(|error| !error.is_null()) {
        return Err(ManifestError(Mistake::ErrorReply(error.to_string())));
    }
    let manifest = whole.get("result").unwrap_or(&whole);
    let tools = manifest
        .get("tools")
        .unwrap_or(manifest)
        .as_array()
        .ok_or(ManifestError(Mistake::NoList))?;
    let server = code_span(manifest["server"].as_str().unwrap_or("mcp-server"));
    let mut blocks = vec![
        format!("## {}", printable(heading)),
        format!("This repository exposes the following tools through the {server} MCP server."),
    ];
    for (tool, place) in tools.iter().zip(1..) {
        if !tool.is_object() {
            return Err(ManifestError(Mistake::BadTool(place)));
        }
        blocks.push(format!("### {}", code_span(tool["name"].as_str().unwrap_or("tool"))));
        let description = tool["description"].as_str().map(str::trim);
        blocks.extend(description.filter(|text| !text.is_empty()).map(paragraphs));
        let schema = tool.get("inputSchema").unwrap_or(&tool["input_schema"]);
        blocks.push(format!("Parameters: {}", parameters(schema)));
    }
    if tools.is_empty() {
        blocks.push("_No tools are currently exposed._".to_owned());
    }
    Ok(Section { markdown: blocks.join("\n\n") + "\n", tools: tools.len() })
}

fn parameters(schema: &Value) -> String {
    let required: HashSet<_> = strings(&schema["required"]).into_iter().collect();
    let describe = |(name, property): (&String, &Value)| {
        let types = strings(&property["type"]);
        let kind = if types.is_empty() { "any".to_owned() } else { printable(&types.join(" or ")) };
        let optional = if required.contains(name.as_str()) { "" } else { " (optional)" };
        format!("{}: {kind}{optional}", code_span(name))
    };
    let all: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(describe).collect();
    if all.is_empty() { "none".to_owned() } else { all.join(", ") }
}

/// A string, or those in a list.
fn strings(value: &Value) -> Vec<&str> {
    let items = one_or_many(value);
    items.iter().filter_map(Value::as_str).collect()
}

fn code_span(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (ticks, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{ticks}{pad}{}{pad}{ticks}", printable(text))
}

/// Escapes the lines that would open a heading, a code block or HTML, and swallow what follows.
fn paragraphs(text: &str) -> String {
    let escape = |line: &str| {
        let line = printable(line);
        let start = line.trim_start();
        let opens = ["#", "```", "~~~", "<", "---", "==="].iter().any(|s| start.starts_with(s));
        let underlines = matches!(start.trim_end(), "-" | "--" | "=" | "==");
        if opens || underlines { format!("\\{start}") } else { line }
    };
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}
