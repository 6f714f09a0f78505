//! The file tools against a plain model, over encodings and line ends.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::{Client, Project};

const NAMES: [&str; 3] = ["one", "two", "three"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    Marked,
    LittleEndian,
    BigEndian,
    Latin1,
}

/// Its text has LF alone, and `stored` is all that knows of bytes.
#[derive(Debug, Clone)]
struct File {
    text: String,
    encoding: Encoding,
    is_crlf: bool,
}

#[derive(Debug, Clone)]
enum Step {
    Edit(&'static str, String, String),
    Batch(Vec<(&'static str, String, String, bool)>),
    WriteBack(&'static str),
    Move(&'static str, &'static str),
    Delete(&'static str),
}

type Model = BTreeMap<&'static str, File>;

impl File {
    fn stored(&self) -> Vec<u8> {
        let text = self.text.replace('\n', if self.is_crlf { "\r\n" } else { "\n" });
        let marked = format!("\u{feff}{text}");
        match self.encoding {
            Encoding::Utf8 => text.into(),
            Encoding::Marked => marked.into(),
            Encoding::LittleEndian => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::BigEndian => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Latin1 => text.chars().map(|it| it as u8).collect(),
        }
    }

    /// `None` where the tool must refuse.
    fn replace(&mut self, old: &str, new: &str, count: Option<usize>) -> Option<()> {
        let is_understood = self.encoding != Encoding::Latin1 || old.is_ascii() && new.is_ascii();
        (self.text.contains(old) && is_understood).then_some(())?;
        self.text = self.text.replacen(old, new, count.unwrap_or(usize::MAX));
        Some(())
    }
}

impl Step {
    fn on(&self, mut model: Model) -> Option<Model> {
        match self {
            Self::Edit(name, old, new) => model.get_mut(name)?.replace(old, new, Some(1))?,
            Self::Batch(edits) => {
                for (name, old, new, all) in edits {
                    let file = model.get_mut(name)?;
                    (*all || file.text.find(old) == file.text.rfind(old)).then_some(())?;
                    file.replace(old, new, None)?;
                }
            }
            Self::WriteBack(name) => {
                (model.get(name)?.encoding != Encoding::Latin1).then_some(())?
            }
            Self::Move(from, to) => {
                (!model.contains_key(to)).then_some(())?;
                let file = model.remove(from)?;
                model.insert(to, file);
            }
            Self::Delete(name) => drop(model.remove(name)?),
        }
        Some(model)
    }

    fn succeeds_through(&self, client: &mut Client) -> bool {
        let edit = |path, old, new| json!({"path": path, "old_text": old, "new_text": new});
        let (tool, arguments): (_, Value) = match self {
            Self::Edit(name, old, new) => ("edit_file", edit(name, old, new)),
            Self::Batch(edits) => {
                let edits = edits.iter().map(|(name, old, new, all)| {
                    json!({"path": name, "old_text": old, "new_text": new, "all": all})
                });
                ("apply_edits", json!({"edits": edits.collect::<Value>()}))
            }
            Self::WriteBack(name) => {
                let read = client.call_with("read_file", json!({"path": name}));
                if read.result()["isError"] == true {
                    return false;
                }
                ("write_file", json!({"path": name, "content": read.text()}))
            }
            Self::Move(from, to) => ("move_file", json!({"source": from, "destination": to})),
            Self::Delete(name) => ("delete_file", json!({"path": name})),
        };
        client.call_with(tool, arguments).result()["isError"] != true
    }
}

/// A space follows each é, since in Latin-1 an edit right after one is refused.
fn text(pieces: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    let piece = select(&["a", "a", "b", "8", "\n", "\n", "\t", "é "][..]);
    prop::collection::vec(piece, pieces).prop_map(|pieces| pieces.concat())
}

fn file() -> impl Strategy<Value = File> {
    use Encoding::*;
    let encoding = select(&[Utf8, Marked, LittleEndian, BigEndian, Latin1][..]);
    // No edit reaches the first line, so the file always shows its encoding and its line ends.
    (text(0..24), encoding, any::<bool>()).prop_map(|(text, encoding, is_crlf)| File {
        text: format!("ñ;\n{text}"),
        encoding,
        is_crlf,
    })
}

fn step() -> impl Strategy<Value = Step> {
    let name = || select(&NAMES[..]);
    let old = || text(1..3).prop_filter("the first line stays", |it| !it.starts_with('\n'));
    let edits = prop::collection::vec((name(), old(), text(0..4), prop::bool::weighted(0.7)), 1..4);
    prop_oneof![
        5 => (name(), old(), text(0..4)).prop_map(|(name, old, new)| Step::Edit(name, old, new)),
        5 => edits.prop_map(Step::Batch),
        2 => name().prop_map(Step::WriteBack),
        1 => (name(), name()).prop_map(|(from, to)| Step::Move(from, to)),
        1 => name().prop_map(Step::Delete),
    ]
}

#[test]
fn every_step_does_what_the_model_does_or_nothing() {
    let project = Project::new();
    let (client, outcomes) =
        (RefCell::new(project.serve_stock("implementor")), RefCell::new([0; 2]));
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..<_>::default()
    };
    let cases = ([file(), file(), file()], prop::collection::vec(step(), 8));
    let run = TestRunner::new(config).run(&cases, |(files, steps)| {
        let mut model: Model = NAMES.into_iter().zip(files).collect();
        model.iter().for_each(|(name, file)| project.write_bytes(name, file.stored()));
        for step in steps {
            let expected = step.on(model.clone());
            prop_assert_eq!(
                step.succeeds_through(&mut client.borrow_mut()),
                expected.is_some(),
                "{:?}",
                step
            );
            outcomes.borrow_mut()[usize::from(expected.is_some())] += 1;
            model = expected.unwrap_or(model);
            for name in NAMES {
                prop_assert_eq!(
                    fs::read(project.path(name)).ok(),
                    model.get(name).map(File::stored)
                );
            }
            prop_assert_eq!(fs::read_dir(project.path("")).unwrap().count(), model.len());
        }
        Ok(())
    });
    run.unwrap();
    assert!(outcomes.borrow().iter().all(|&count| count > 100), "{outcomes:?}");
}
