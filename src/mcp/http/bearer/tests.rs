use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderValue};
use proptest::prelude::*;

use super::choice;
use crate::model::TenantRole;
use crate::sys::incoming::take_bearer;
use crate::sys::properties::seeded;

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_route_allows_only_the_seats_that_it_spells(
        steps in prop::collection::vec(r"a|b|A|%61|\.\.|", 0..4),
        slashes in "/{0,2}",
        (tenant, role) in ("[ab]", "[ab]"),
    ) {
        let path = steps.iter().fold("/mcp".to_owned(), |path, step| path + "/" + step) + &slashes;
        let spellings = ["/mcp".to_owned(), format!("/mcp/{role}"), format!("/mcp/{tenant}/{role}")];
        let is_spelt = spellings.iter().any(|it| it == path.trim_end_matches('/'));
        let tenant_role = TenantRole { tenant: tenant.parse().unwrap(), role: role.parse().unwrap() };
        prop_assert_eq!(choice(&path).is_some_and(|choice| choice.allows(&tenant_role)), is_spelt);
    }

    #[test]
    fn only_a_single_bearer_header_gives_a_token_and_none_is_left_behind(
        sent in prop::collection::vec(("Bearer|bEARER|Basic|Bearer:|", "[!-~]{1,9}"), 0..3),
    ) {
        let mut headers = HeaderMap::new();
        for (scheme, token) in &sent {
            headers.append(AUTHORIZATION, HeaderValue::try_from(format!("{scheme} {token}")).unwrap());
        }
        let expected = match &sent[..] {
            [(scheme, token)] if ["Bearer", "bEARER"].contains(&scheme.as_str()) => Some(token.clone()),
            _ => None,
        };
        prop_assert_eq!(take_bearer(&mut headers), expected);
        prop_assert!(headers.is_empty());
    }
}
