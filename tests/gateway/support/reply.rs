//! A JSON-RPC response, read as the outcome that a test expects.

use serde_json::{Value, json};

#[derive(Debug)]
pub struct Reply(pub Value);

impl Reply {
    #[track_caller]
    pub fn result(&self) -> &Value {
        assert!(self.0.get("result").is_some(), "no result in {}", self.0);
        &self.0["result"]
    }

    /// The text of a call that succeeded.
    #[track_caller]
    pub fn text(&self) -> String {
        assert_ne!(self.result()["isError"], true, "failed: {}", self.0);
        self.joined_text()
    }

    /// The text of a call that was answered with `isError`.
    #[track_caller]
    pub fn failure(&self) -> String {
        assert_eq!(self.result()["isError"], true, "succeeded: {}", self.0);
        self.joined_text()
    }

    #[track_caller]
    pub fn structured(&self) -> Value {
        let structured = self.result().get("structuredContent").cloned();
        structured.unwrap_or_else(|| panic!("no structured content in {}", self.0))
    }

    /// The message of a request that was answered with a JSON-RPC error.
    #[track_caller]
    pub fn error(&self) -> &str {
        self.0["error"]["message"].as_str().unwrap_or_else(|| panic!("no error in {}", self.0))
    }

    /// Compares the whole error, since a hidden tool must answer exactly as an absent one does.
    #[track_caller]
    pub fn assert_unknown_tool(&self, name: &str) {
        let expected = json!({"code": -32602, "message": format!("Unknown tool: {name}")});
        assert_eq!(self.0["error"], expected, "in {}", self.0);
    }

    fn joined_text(&self) -> String {
        let blocks = self.result()["content"].as_array().unwrap();
        blocks.iter().filter_map(|b| b["text"].as_str()).collect()
    }
}

pub fn tool_names(listing: &Value) -> Vec<String> {
    let tools = listing["tools"].as_array().unwrap();
    let name = |tool: &Value| tool["name"].as_str().unwrap().to_owned();
    tools.iter().map(name).collect()
}
