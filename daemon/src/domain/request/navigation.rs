//! The names by which a request may lead from its own entity set to others.

use std::collections::BTreeSet;

use url::form_urlencoded;

use super::Outbound;
use super::collection::{decoded, is_id};
use super::nested_rows::NestedRows;
use crate::domain::base::{Root, root::decodings};
use crate::domain::call::{Description, Detour};

/// The options that can name a navigation. Version 4.01 takes them without their `$` too.
const OPTIONS: [&str; 6] = ["apply", "compute", "expand", "filter", "id", "orderby"];
/// The service may lie this many segments below the root.
const MAX_SERVICE_DEPTH: usize = 4;
const MAX_NAMES: usize = 128;

pub fn detours(request: &Outbound, root: &Root) -> Vec<Description> {
    let whole = request.url.path();
    let under = root.path_under(&request.url);
    let path = decodings(under).pop().unwrap_or_default();
    let plain = without_strings(&path);
    let segments = Vec::from_iter(plain.split(['/', '\\']).filter(|it| !it.is_empty()));
    let has_key = |segment: &&str| segment.contains('(') || is_id(segment);

    let above = decoded(&whole[..whole.len() - under.len()]);
    let before_key = segments.iter().take_while(|it| !has_key(it)).count();
    let depth = before_key.min(segments.len().saturating_sub(1)).min(MAX_SERVICE_DEPTH);
    let below =
        (0..=depth).map(|it| String::from_iter(segments[..it].iter().flat_map(|it| ["/", it])));
    let services = Vec::from_iter(below.flat_map(|it| [format!("{above}{it}"), it]));
    let query = request.url.query().unwrap_or_default();
    let is_surely_odata = plain.contains(['(', '$']) || decoded(query).contains('$');
    let plain_detour = Detour {
        method: "GET".to_owned(),
        services,
        names: BTreeSet::new(),
        start: None,
        nested: BTreeSet::new(),
        is_odata: true,
        is_surely_odata,
        may_be_any: false,
    };
    // A REST service, whose names are seldom in capitals, is spared the question for its `$metadata`.
    let start = segments.first().and_then(|it| names_in(it).into_iter().next());
    let start = start.filter(|it| is_surely_odata || it.starts_with(char::is_uppercase));

    let is_system = |segment: &&str| segment.starts_with("$crossjoin");
    let onward = segments.iter().enumerate().filter(|(at, it)| *at > 0 || is_system(it));
    let by_path = onward.flat_map(|(_, segment)| match is_system(segment) {
        true => names_in(segment),
        false => names_in(segment.split('(').next().unwrap_or_default()),
    });
    let is_all = segments.iter().any(|it| it.eq_ignore_ascii_case("$all"));
    let is_odata =
        is_all || segments.iter().rev().skip(1).any(has_key) || segments.iter().any(is_system);
    let is_query = segments.last() == Some(&"$query");
    let method = match request.method.as_str() {
        method if method == "HEAD" || is_query => "GET",
        method => method,
    };

    let in_body = if is_query { &request.body[..] } else { &[] };
    let fields = [query.as_bytes(), in_body];
    let mut by_query = BTreeSet::new();
    let mut expands_all = is_query && request.has_more;
    for (name, value) in fields.into_iter().flat_map(form_urlencoded::parse) {
        let option = name.trim().trim_start_matches('$').to_ascii_lowercase();
        // Some services also end a field at `;`.
        if OPTIONS.contains(&&*option)
            || option.starts_with('@')
            || value.contains(";$")
            || option == "select" && value.contains('/')
        {
            for value in decodings(&value).iter().map(|it| without_strings(it)) {
                by_query.extend(names_in(&value));
                expands_all |=
                    (option == "expand" || value.contains("expand")) && has_wildcard(&value);
            }
        }
    }
    let mut found = in_body_of(request, method, start.is_some(), &plain_detour);
    let along_path = Detour {
        method: method.to_owned(),
        names: by_path.collect(),
        start,
        is_odata,
        may_be_any: is_all,
        ..plain_detour.clone()
    };
    found.splice(
        ..0,
        [along_path, Detour { names: by_query, may_be_any: expands_all, ..plain_detour }],
    );
    found.into_iter().filter_map(bounded).map(Description::Detour).collect()
}

/// A write may insert rows of other sets with its own. An update may also change and delete them.
fn in_body_of(request: &Outbound, method: &str, is_odata: bool, plain: &Detour) -> Vec<Detour> {
    let methods: &[&str] = match method {
        "POST" => &["POST"],
        "PATCH" | "MERGE" | "PUT" => &["POST", "PATCH", "DELETE"],
        _ => return Vec::new(),
    };
    let rows = NestedRows::of(request, MAX_NAMES);
    let detour = |method: &&str| Detour {
        method: method.to_string(),
        nested: if *method == "DELETE" { rows.lists.clone() } else { rows.all.clone() },
        is_odata,
        is_surely_odata: is_odata,
        may_be_any: rows.has_unread,
        ..plain.clone()
    };
    methods.iter().map(detour).collect()
}

/// Nothing if it can lead nowhere.
fn bounded(detour: Detour) -> Option<Detour> {
    let may_be_any = detour.may_be_any || detour.names.len() > MAX_NAMES;
    let leads_on = may_be_any || detour.start.is_some() || detour.has_navigation();
    let names = detour.names.into_iter().take(MAX_NAMES).collect();
    leads_on.then_some(Detour { names, may_be_any, ..detour })
}

/// `$select=*` has only the fields of its own entity.
fn has_wildcard(expansion: &str) -> bool {
    expansion.replace("select=*", "").contains('*')
}

fn names_in(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c));
    let names = words.filter(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    names.map(str::to_owned).collect()
}

/// A value names no entity set. The text stays whole where services could disagree on where a value ends.
fn without_strings(text: &str) -> String {
    let pieces = Vec::from_iter(text.split('\''));
    match pieces.len() % 2 == 0 || text.contains(['"', '\\']) || text.contains("search") {
        true => text.to_owned(),
        false => Vec::from_iter(pieces.into_iter().step_by(2)).join(" "),
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    const BLOCK: [&str; 1] = ["block GET:/Salaries*"];

    #[test]
    fn each_way_to_name_a_blocked_set_asks() {
        for path in [
            "/Staff?$expand=Salaries",
            "/Staff?EXPAND=boss($select=name;$expand=salaries)",
            "/Staff?$filter=Salaries/any(s:s/amount gt 1)",
            "/Staff?$filter=@a&@a=$root/Salaries(1)/amount gt 1",
            "/Staff?$orderby=%2553alaries/amount",
            "/Staff?a=1;$expand=Salaries",
            "/Staff?$expand=boss($search=it's),Salaries,team($search=it's)",
            "/Staff?$expand=*",
            "/Staff?$select=Salaries/amount",
            "/Staff(1)/Salaries",
            "/Staff/1/Salaries/$count",
            "/$crossjoin(Staff,Salaries)",
            "/$all",
        ] {
            assert_eq!(verdict(&get(path), &BLOCK), "asks each time", "{path}");
            assert_eq!(verdict(&get(path), &["block DELETE:*"]), "runs", "{path}");
        }
        let by_body = post("/Staff/$query", "text/plain", "$expand=Salaries");
        assert_eq!(verdict(&by_body, &["allow *", BLOCK[0]]), "asks each time");
        let below = get("/hr/Staff?$expand=Salaries");
        assert_eq!(verdict(&below, &["block GET:/v1/hr/Salaries*"]), "asks each time");
    }

    #[test]
    fn a_value_or_another_name_does_not_ask() {
        for path in [
            "/Staff?$filter=topic eq 'Salaries'&$expand=boss($select=*)",
            "/Staff('a/Salaries')",
            "/Staff?q=Salaries",
            "/help/salaries",
        ] {
            assert_eq!(verdict(&get(path), &BLOCK), "runs", "{path}");
        }
    }

    #[test]
    fn a_part_of_a_batch_asks_too() {
        let body = r#"{"requests":[{"id":"1","method":"GET","url":"Staff?$expand=Salaries"}]}"#;
        assert_eq!(verdict(&post("/$batch", "application/json", body), &BLOCK), "asks each time");
    }
}
