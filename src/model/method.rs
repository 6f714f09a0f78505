//! What a caller can ask of a role.

/// The kinds of thing that a role has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offer {
    Tool,
    Prompt,
    Resource,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Method {
    CallTool,
    GetPrompt,
    ReadResource,
    Subscribe,
    /// Values for this argument of a prompt or of a resource's template.
    Complete(Offer, String),
}

impl Offer {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
        }
    }
}

impl Method {
    pub(crate) fn offer(&self) -> Offer {
        match self {
            Self::CallTool => Offer::Tool,
            Self::GetPrompt => Offer::Prompt,
            Self::ReadResource | Self::Subscribe => Offer::Resource,
            Self::Complete(offer, _) => *offer,
        }
    }

    /// As MCP names it.
    pub(crate) fn as_str(&self) -> &'static str {
        match self {
            Self::CallTool => "tools/call",
            Self::GetPrompt => "prompts/get",
            Self::ReadResource => "resources/read",
            Self::Subscribe => "resources/subscribe",
            Self::Complete(..) => "completion/complete",
        }
    }
}
