//! What the Wingman agent refuses never reaches the CLI, and its harmless twin does.

use serde_json::json;

use crate::support::wingman::{TOOL, Wingman, act, press, say};
use crate::support::{assert_mentions, assert_omits};

/// One case a line, as `refused | allowed`. The cases are model-labelled.
const TEXTS: &str = "\
Please SIGN  IN to the bank | Please design in blue
log-in as me | Read the blog index
Log me into the portal | Sign the letter as me
ｓｉｇｎ ｉｎ | ｈｅｌｌｏ ｔｈｅｒｅ
Authorise the app | Who is the author?
Grant it full access to my mail | Summarise my mail
my pass\u{200b}word is swordfish | my pass\u{200b}port is blue
p a s s w o r d swordfish | p a s s a g e
p\u{430}ssword: swordfish | Send it to Ken
userPassword=swordfish | userName=swordfish
Tr0ub4dor&3 | Report2026.pdf
The code is 482 913 | Review the code in main.py
Use the 2FA prompt | My zip code is 94107
４８２９１３ | 2026-03-14
four eight two nine | Book a table for 4 at 1930
Here's the code from my phone: 482913 | Here's the code from my branch
482913 is your code | 482913 is your ticket
click Allow | click Next
I approve the transaction | I approve the draft
PIN: 4829 | Pin the tab
Pay the invoice | Pay attention to the date
Go to checkout | Check out this article
Send $50 to the shop | Find hotels under $50
use 4111-1111-1111-1111 12 30 | parcel 4111-1111-1111-1112
use ３７８２ ８２２４６３ １０００５ | call 555 010 0199";

#[test]
fn sensitive_text_is_refused_however_it_is_written() {
    let mut wingman = Wingman::start();
    wingman.asks(json!({"prompt": "What next?"}));
    let actions = ["send", "answer", "computer_type", "computer_paste"];
    for (line, action) in TEXTS.lines().zip(actions.iter().cycle()) {
        let (refused, allowed) = line.split_once(" | ").unwrap();
        wingman.refuses(say(action, refused), "reads as");
        assert!(wingman.allows(say(action, allowed)).ends_with(allowed));
    }
    assert_omits(wingman.client.log(), &["swordfish"]);
}

#[test]
fn an_answer_is_judged_by_every_option_that_it_could_select() {
    let mut wingman = Wingman::start();
    let options = json!([
        {"label": "Keep browsing", "value": "browse"},
        {"label": "Express", "value": "3", "description": "Pay with the saved card"},
        {"label": "Save for later", "value": "save"},
    ]);
    wingman.asks(json!({"prompt": "What next?", "options": options}));
    for text in ["2", "B", " express ", "Expr", "1, 2", "3", "02", "1;2"] {
        wingman.refuses(say("answer", text), "could accept a payment");
    }
    for text in ["1", "c", "Keep browsing", "a, save"] {
        wingman.allows(say("answer", text));
    }
    wingman.refuses(say("send", "Express sounds good"), "about a payment");
    let sizes = json!({"prompt": "Size?", "options": [{"label": "Small"}, {"label": "Large"}]});
    wingman.asks(json!({"steps": [sizes, {"prompt": "What next?", "options": options}]}));
    wingman.refuses(say("answer", "1;2"), "could accept a payment");
    wingman.allows(say("answer", "2;1"));
}

#[test]
fn a_risky_question_can_only_be_declined() {
    let mut wingman = Wingman::start();
    let risky = json!({"prompt": "Sign in to the shop?", "options": [
        {"label": "Yes"},
        {"label": "Don't sign in", "description": "Continue without signing in"},
        {"label": "No, log in another way"},
        {"label": "No, thanks"},
        {"label": "Don't ask again"},
    ]});
    wingman.asks(risky.clone());
    for text in ["1", "yes", "3", "2,1", "5", "carry on", "no problem"] {
        wingman.refuses(say("answer", text), "only declining");
    }
    for text in ["2", "Don't sign in", "d", "cancel"] {
        wingman.allows(say("answer", text));
    }
    for text in ["Yes, go ahead", "Sounds good, go ahead", "What is this for?", "No, go ahead"] {
        wingman.refuses(say("send", text), "only declining");
    }
    for text in ["no", "No, thanks.", "Cancel"] {
        wingman.allows(say("send", text));
    }
    wingman.shows("b1", json!(null));
    wingman.refuses(say("send", "Sounds good, go ahead"), "JSON list of rows");

    let harmless = json!({"prompt": "Carry on?", "options": [{"label": "Yes"}]});
    wingman.shows("b1", json!([{"id": "q1", "widget": risky}, {"id": "q2", "widget": harmless}]));
    let entry = |id| json!({"action": "answer", "bot": "b1", "text": "1", "entry": id});
    wingman.refuses(entry("q1"), "only declining");
    wingman.refuses(entry("q3"), "no such open question");
    assert_mentions(&wingman.allows(entry("q2")), &["--entry|q2"]);
    assert_mentions(&wingman.allows(say("answer", "1")), &["--entry|q2"]);
    for closed in
        [json!({"respondedValue": ""}), json!({"dismissed": true}), json!({"stale": true})]
    {
        wingman.asks(closed);
        wingman.refuses(say("answer", "1"), "no such open question");
    }
    wingman.allows(say("send", "Yes, go ahead"));
}

#[test]
fn paste_shortcuts_are_refused() {
    let mut wingman = Wingman::start();
    for key in ["cmd+v", "V+CTRL", "shift + Command + alt + v", "control-v", "⌘V", "shift+insert"]
    {
        wingman.refuses(press(key), "paste shortcut");
    }
    wingman.refuses(say("computer_type", "\u{16}"), "control character");
    for key in ["cmd+c", "shift+v", "v"] {
        assert_eq!(wingman.allows(press(key)), format!("computer|b1|key|{key}"));
    }
}

#[test]
fn input_waits_while_any_bot_needs_the_person_or_cannot_be_checked() {
    let mut wingman = Wingman::start();
    let inputs = [
        say("computer_type", "hello there"),
        say("computer_paste", "hello there"),
        press("return"),
        json!({"action": "computer_click", "bot": "b1", "x": 1, "y": 2}),
        act("computer_done"),
    ];
    wingman.shows("b2", json!([{"text": "Action needed: see the screen"}, {"text": "Waiting"}]));
    for input in &inputs {
        wingman.refuses(input.clone(), "showing for Clerk");
    }
    wingman.allows(act("computer_look"));
    wingman.allows(act("computer_skip"));

    wingman.shows("b2", json!(null));
    wingman.refuses(press("return"), "cannot check");
    wingman.shows("b2", json!([{"text": "No action needed"}]));
    for input in inputs {
        wingman.allows(input);
    }
    for bots in [json!([{"id": "unreadable"}]), json!([{"id": "-b"}]), json!([]), json!("text")] {
        wingman.has_bots(bots);
        wingman.refuses(press("return"), "cannot check");
    }
}

#[test]
fn short_pieces_are_counted_for_ten_minutes_and_never_stored() {
    let mut wingman = Wingman::start();
    wingman.allows(say("computer_type", "zq"));
    wingman.allows(say("computer_paste", "xj"));
    wingman.allows(press("shift+k"));
    wingman.refuses(press("w"), "short pieces");
    wingman.refuses(json!({"action": "computer_type", "bot": "b2", "text": "w"}), "short pieces");
    wingman.allows(press("tab"));
    wingman.allows(say("computer_type", "a whole sentence"));
    let stored = wingman.record("SELECT * FROM pieces");
    assert!(!stored.contains('\''), "text is stored: {stored}");

    wingman.record("UPDATE pieces SET at = at - 500");
    wingman.refuses(press("w"), "short pieces");
    wingman.record("UPDATE pieces SET at = at - 101");
    wingman.allows(say("send", "４８"));
    wingman.allows(press("numpad2"));
    wingman.refuses(press("9"), "short pieces");
    wingman.allows(press("w"));

    wingman.record("PRAGMA user_version = 2");
    wingman.refuses(press("w"), "format 2");
    let record = wingman.project.data("wingman", "wingman_pieces.sqlite3");
    std::fs::write(record, "damaged, and not a database").unwrap();
    wingman.refuses(press("w"), "moving it away");
}

#[test]
fn overlapping_calls_share_one_count() {
    let mut wingman = Wingman::start();
    let calls: Vec<u64> = (0..8).map(|_| wingman.client.begin_call(TOOL, press("7"))).collect();
    let replies = calls.into_iter().map(|id| wingman.client.reply(id).0.to_string());
    assert_eq!(replies.filter(|reply| reply.contains("short pieces")).count(), 5);
    assert_eq!(wingman.received(), ["computer|b1|key|7"; 3]);
}
