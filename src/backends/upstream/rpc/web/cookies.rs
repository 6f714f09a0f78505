//! The cookies of one origin, which load balancers set to keep a session on one machine.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, SET_COOKIE};

const MAX_COOKIES: usize = 32;
const MAX_COOKIE_BYTES: usize = 4096;

/// Each as `NAME=VALUE`, with its end.
#[derive(Default)]
pub(super) struct Cookies(BTreeMap<String, (String, Option<SystemTime>)>);

impl Cookies {
    pub(super) fn take_from(&mut self, headers: &HeaderMap) {
        for text in headers.get_all(SET_COOKIE).iter().filter_map(|it| it.to_str().ok()) {
            let pair = text.split(';').next().unwrap_or_default().trim();
            let Some((name, _)) = pair.split_once('=') else { continue };
            let attribute = |wanted: &str| {
                let mut all = text.split(';').skip(1).filter_map(|it| it.trim().split_once('='));
                Some(all.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1)
            };
            let age = attribute("max-age").and_then(|it| it.parse::<i32>().ok());
            let end = age.map(|age| SystemTime::now() + Duration::from_secs(age.max(0) as u64));
            let end = end.or_else(|| {
                httpdate::parse_http_date(&attribute("expires")?.replace('-', " ")).ok()
            });
            self.0.remove(name);
            if self.0.len() < MAX_COOKIES && pair.len() <= MAX_COOKIE_BYTES {
                self.0.insert(name.to_owned(), (pair.to_owned(), end));
            }
        }
    }

    pub(super) fn pairs(&mut self) -> impl Iterator<Item = &str> {
        self.0.retain(|_, (_, end)| end.is_none_or(|end| SystemTime::now() < end));
        self.0.values().map(|(pair, _)| pair.as_str())
    }
}
