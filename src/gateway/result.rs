//! The result stage, through which every backend's answer passes: redact, then limit, then hint.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::backends::builtin::workspace::refusal_in;
use crate::model::network::Traffic;
use crate::model::{Answer, Content, MAX_IMAGE, Omitted, RawAnswer, Secrets};
use crate::sandbox::ProcessSpec;
use crate::sys::json::length_within;

/// An image costs a model by its pixels, and an App is not for the model at all, so neither counts
/// against `max_output`.
pub(super) const IMAGE_ROOM: usize = MAX_IMAGE.0 as usize / 3 * 4 + 1024;
const NO_STRUCTURED_CONTENT: &str = "[The structured content is left out: max_output.]";
const BLOCK_TYPES: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];

pub(super) struct ResultStage<'a> {
    pub(super) tool: &'a str,
    pub(super) secrets: &'a Secrets,
    pub(super) max_output: usize,
    /// What content blocks may take beyond that.
    pub(super) image_room: usize,
    /// The arguments that the tool took no notice of.
    pub(super) ignored: &'a [String],
    /// Whether clients have been told to expect structured content.
    pub(super) has_output_schema: bool,
    /// `None` where the tool did not run on this machine.
    pub(super) spec: Option<&'a ProcessSpec>,
    pub(super) is_built_in: bool,
    pub(super) traffic: &'a Traffic,
}

/// What stood in the way of a call that ran, and the key of the config that is behind it.
pub(super) struct SandboxRefusal {
    pub(super) key: String,
    pub(super) why: String,
}

impl ResultStage<'_> {
    pub(super) async fn finish(&self, raw: RawAnswer) -> (Answer, Option<SandboxRefusal>) {
        let mut answer = self.redact_and_limit(raw);
        let note = self.traffic.note(answer.is_error);
        let obstacle = match &answer.content {
            Content::Text(text) if answer.is_error && self.is_built_in => refusal_in(text),
            _ => None,
        };
        let obstacle = obstacle
            .map(|(key, why)| SandboxRefusal { key: key.into(), why: format!("its path {why}") });
        let obstacle = self.hint(&mut answer, note.is_some()).await.or(obstacle);
        note.inspect(|note| add_note(&mut answer, &self.secrets.mask(note)));
        if !self.ignored.is_empty() {
            let names = self.secrets.mask(&self.ignored.join("`, `"));
            let note = format!("[{} takes no arguments, and ran without `{names}`.]", self.tool);
            add_note(&mut answer, &note);
        }
        (answer, obstacle)
    }

    /// One step, since text is masked as it is cut: a secret may lie across the cut.
    pub(super) fn redact_and_limit(&self, RawAnswer { answer, omitted }: RawAnswer) -> Answer {
        let Answer { content, mut structured, mut meta, mut is_error } = answer;
        // An error may quote a bound secret by accident. A tool that returns one means to.
        let secrets = if is_error { self.secrets } else { &self.secrets.redacted() };
        structured.iter_mut().for_each(|value| secrets.mask_value(value));
        meta.iter_mut().for_each(|fields| secrets.mask_fields(fields));
        meta.take_if(|it| length_within(it, IMAGE_ROOM).is_none());
        let too_large = structured.take_if(|it| length_within(it, self.max_output).is_none());
        let lost_structured = omitted.structured || too_large.is_some();

        let (mut content, is_cut) = match content {
            Content::Text(text) => self.cut(text, omitted, secrets),
            Content::Blocks(mut blocks) => {
                blocks.iter_mut().for_each(|block| mask_block(block, secrets));
                match length_within(&blocks, self.max_output + self.image_room) {
                    Some(_) => (Content::Blocks(blocks), false),
                    None => self.cut(as_text(&blocks), Omitted::default(), secrets),
                }
            }
        };
        if lost_structured {
            is_error |= self.has_output_schema;
            if !is_cut {
                add_line(&mut content, NO_STRUCTURED_CONTENT);
            }
        }
        Answer { content, structured, meta, is_error }
    }

    /// Also says whether it had to cut.
    fn cut(&self, mut text: String, omitted: Omitted, secrets: &Secrets) -> (Content, bool) {
        // The cut is placed before masking shortens the text, which could otherwise bring a
        // secret's start, whose end the worker never sent, within the limit.
        let (mut margins, mut hidden, mut shown_until) = (Vec::new(), 0, 0);
        for margin in omitted.margins {
            let start = margin.start.clamp(shown_until, text.len());
            if start - hidden > self.max_output {
                break;
            }
            shown_until = margin.end.clamp(start, text.len());
            hidden += shown_until - start;
            margins.push(start..shown_until);
        }
        let end = text.floor_char_boundary(self.max_output + hidden);
        let whole = (text.len() - hidden).saturating_add(omitted.bytes);
        let mut is_cut = end < text.len() || omitted.bytes > 0;
        if !secrets.is_empty() || !margins.is_empty() {
            margins.push(end..text.len());
            text = String::from_utf8_lossy(&secrets.mask_bytes(text.as_bytes(), &margins)).into();
        }
        is_cut |= text.len() > self.max_output;
        if is_cut {
            text.truncate(text.floor_char_boundary(self.max_output));
            let kept = text.len();
            text += &format!("\n[Output cut at {kept} of {whole} bytes, the max_output limit.]");
            text.shrink_to_fit();
        }
        (Content::Text(text), is_cut)
    }

    /// Many agents catch an error and return its text. Their answer stays as they wrote it.
    async fn hint(&self, answer: &mut Answer, is_explained: bool) -> Option<SandboxRefusal> {
        let spec = self.spec?;
        let text = match &answer.content {
            Content::Text(text) if answer.is_error || text.contains("[Errno ") => text,
            Content::Blocks(blocks) if answer.is_error => &as_text(blocks),
            _ => return None,
        };
        let hint = spec.hint(text, is_explained).await?;
        tracing::warn!("{}: {}", self.tool, self.secrets.mask(&hint));
        if answer.is_error {
            add_line(&mut answer.content, &hint);
        }
        // A hint names the likeliest setting first.
        let key = hint.split('`').nth(1)?.split(' ').next()?.to_owned();
        Some(SandboxRefusal { key, why: hint })
    }
}

/// Only text can be cut, so blocks that do not fit become text.
fn as_text(blocks: &[Value]) -> String {
    let text = |block: &Value| match (
        block["text"].as_str().or(block["resource"]["text"].as_str()),
        block["type"].as_str(),
    ) {
        (Some(text), _) => text.to_owned(),
        (None, kind) => {
            format!("[A block of type {} is left out: max_output.]", kind.unwrap_or("?"))
        }
    };
    blocks.iter().map(text).collect::<Vec<_>>().join("\n")
}

/// Many agents catch a refusal and answer as usual. Their text stays whole, in a block of its own.
fn add_note(answer: &mut Answer, note: &str) {
    if let Content::Text(text) = &mut answer.content
        && !answer.is_error
    {
        answer.content = Content::Blocks(vec![json!({ "type": "text", "text": text })]);
    }
    add_line(&mut answer.content, note);
}

fn add_line(content: &mut Content, line: &str) {
    match content {
        Content::Text(text) => text.extend(["\n", line]),
        Content::Blocks(blocks) => blocks.push(json!({ "type": "text", "text": line })),
    }
}

/// An image or a file is base64, and must still be so afterwards.
fn mask_block(block: &mut Value, secrets: &Secrets) {
    if secrets.is_empty() {
        return;
    }
    let kept = ["/type", "/data", "/resource/blob"].map(|place| {
        let text = block.pointer(place)?.as_str()?;
        let safe = match place {
            "/type" => BLOCK_TYPES.contains(&text).then(|| text.to_owned())?,
            _ => {
                let mut bytes = BASE64_STANDARD.decode(text).ok()?;
                secrets.blank(&mut bytes);
                BASE64_STANDARD.encode(bytes)
            }
        };
        block.pointer_mut(place)?.take();
        Some((place, safe))
    });
    secrets.mask_value(block);
    for (place, safe) in kept.into_iter().flatten() {
        block.pointer_mut(place).into_iter().for_each(|field| *field = safe.as_str().into());
    }
}

#[cfg(any(test, fuzzing))]
mod fuzzing;
#[cfg(test)]
mod tests;
