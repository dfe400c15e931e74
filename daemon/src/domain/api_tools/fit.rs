//! Making JSON fit a number of characters. It stays valid, and what is kept stays as it was written.

use crate::domain::base::{Payload, json};

/// A value is not cut to less than this. An object with too many such values loses members instead.
const LEAST_SHARE: usize = 200;
/// Each level reads its text again, so this bounds the time as well as the stack.
const MAX_DEPTH: usize = 16;
const LEFT_OUT: &str = "\"…\"";

/// One place where something was left out.
#[derive(Debug, PartialEq)]
pub struct Cut {
    /// The members that lead to it, with dots between them. A row is written `[0]`.
    pub place: String,
    pub unit: Unit,
    pub shown: usize,
    pub total: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Rows,
    Members,
    Characters,
}

/// The text in at most `limit` characters, and its cuts with the outermost first.
pub fn fitted(value: &Payload, limit: usize) -> (String, Vec<Cut>) {
    if length(value) <= limit {
        return (value.get().to_owned(), Vec::new());
    }
    let mut cuts = Vec::new();
    let text = fit(&compact(value), limit, "", 0, &mut cuts);
    cuts.reverse();
    (text, cuts)
}

/// The start of a document as a whole one, which ends after the last whole row of its outermost open list.
pub fn closed(start: &str) -> Option<Payload> {
    let mut open: Vec<(char, Option<usize>)> = Vec::new();
    for (at, character, _) in characters(start).filter(|(.., is_in_string)| !is_in_string) {
        match character {
            '[' | '{' if open.len() == json::MAX_DEPTH => return None,
            '[' => open.push((']', None)),
            '{' => open.push(('}', None)),
            ']' | '}' => drop(open.pop()),
            ',' => open.last_mut()?.1 = Some(at),
            _ => {}
        }
    }
    let list = open.iter().position(|(closer, comma)| *closer == ']' && comma.is_some())?;
    let closers = String::from_iter(open[..=list].iter().rev().map(|(closer, _)| closer));
    Payload::parse(format!("{}{closers}", &start[..open[list].1?])).ok()
}

fn fit(value: &Payload, limit: usize, place: &str, depth: usize, cuts: &mut Vec<Cut>) -> String {
    let total = length(value);
    match value.get().as_bytes().first() {
        _ if total <= limit => value.get().to_owned(),
        Some(b'[') if depth < MAX_DEPTH => fit_list(value, limit, place, depth, cuts),
        Some(b'{') if depth < MAX_DEPTH => fit_object(value, limit, place, depth, cuts),
        _ => {
            let text = value.read::<String>().unwrap_or_default();
            let mut room = limit.saturating_sub(LEFT_OUT.chars().count());
            let kept = String::from_iter(text.chars().take_while(|character| {
                let written =
                    if *character < ' ' { 6 } else { 1 + usize::from("\"\\".contains(*character)) };
                room.checked_sub(written).map(|left| room = left).is_some()
            }));
            let total = if text.is_empty() { total } else { text.chars().count() };
            let shown = kept.chars().count();
            cuts.push(Cut { place: place.to_owned(), unit: Unit::Characters, shown, total });
            json::raw(&format!("{kept}…")).get().to_owned()
        }
    }
}

fn fit_list(
    list: &Payload,
    limit: usize,
    place: &str,
    depth: usize,
    cuts: &mut Vec<Cut>,
) -> String {
    let mut rows = while_they_fit(list.children().map(|row| row.get().to_owned()), limit);
    if let Some(first) = list.children().next().filter(|_| rows.is_empty()) {
        rows.push(fit(&first, limit.saturating_sub(2), &format!("{place}[0]"), depth + 1, cuts));
    }
    let shown = rows.len();
    let total = list.children().count();
    cuts.extend((shown < total).then(|| Cut {
        place: place.to_owned(),
        unit: Unit::Rows,
        shown,
        total,
    }));
    format!("[{}]", rows.join(","))
}

/// The small members stay whole, and the large ones share the rest of the room.
fn fit_object(
    object: &Payload,
    limit: usize,
    place: &str,
    depth: usize,
    cuts: &mut Vec<Cut>,
) -> String {
    let members = || {
        let mut children = object.children();
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    };
    let written = |key: &Payload, value: &str| format!("{}:{value}", key.get());
    let keys: usize = members().map(|(key, _)| length(&key) + 2).sum();
    let sizes = || members().map(|(_, value)| length(&value)).collect();
    let share = limit.checked_sub(keys + 1).map(|room| fair_share(sizes(), room));
    let Some(share) = share.filter(|share| *share >= LEAST_SHARE) else {
        let kept = while_they_fit(members().map(|(key, value)| written(&key, value.get())), limit);
        let shown = kept.len();
        let total = members().count();
        cuts.push(Cut { place: place.to_owned(), unit: Unit::Members, shown, total });
        return format!("{{{}}}", kept.join(","));
    };
    let mut kept = Vec::new();
    let mut has_lost_rows = false;
    for (key, value) in members() {
        let name = key.read::<String>().unwrap_or_default();
        let inner = if place.is_empty() { name.clone() } else { format!("{place}.{name}") };
        kept.push((name, written(&key, &fit(&value, share, &inner, depth + 1, cuts))));
        has_lost_rows |= cuts.last().is_some_and(|it| it.unit == Unit::Rows && it.place == inner);
    }
    // Whoever followed such a link would never see the rows that were cut.
    kept.retain(|(name, _)| !(has_lost_rows && is_onward_link(name)));
    format!("{{{}}}", Vec::from_iter(kept.into_iter().map(|(_, member)| member)).join(","))
}

/// The most that each may have if those that need less get all that they need.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// Leaves room for the commas between them and the brackets around them.
fn while_they_fit(parts: impl Iterator<Item = String>, limit: usize) -> Vec<String> {
    let mut used = 1;
    let fits = |part: &String| {
        used += part.chars().count() + 1;
        used <= limit
    };
    parts.take_while(fits).collect()
}

fn is_onward_link(name: &str) -> bool {
    ["__next", "__delta"].contains(&name)
        || name.ends_with("nextLink")
        || name.ends_with("deltaLink")
}

fn length(value: &Payload) -> usize {
    value.get().chars().count()
}

fn compact(value: &Payload) -> Payload {
    let kept = characters(value.get())
        .filter(|(_, it, is_in_string)| *is_in_string || !it.is_whitespace());
    Payload::unchecked(kept.map(|(_, character, _)| character).collect())
}

/// Each character with its position, and whether it is part of a string.
fn characters(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut is_in_string = false;
    let mut is_escaped = false;
    text.char_indices().map(move |(at, character)| {
        is_in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        (at, character, is_in_string)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn rows(count: usize) -> String {
        vec![r#"{"n": 1.10, "t": "a ,]\"\\"}"#; count].join(",\n")
    }

    #[test]
    fn a_list_is_cut_between_rows_wherever_it_stands_and_loses_its_next_link() {
        for (before, after, place) in [
            (r#"{"@odata.count":99,"value":["#, r#"],"@odata.nextLink":"x"}"#, "value"),
            (r#"{"d":{"results":["#, r#"],"__next":"x"}}"#, "d.results"),
            (r#"{"d":["#, "]}", "d"),
            ("[", "]", ""),
            (r#"{"tags":[1],"data":{"items":["#, "]}}", "data.items"),
        ] {
            let whole = Payload::parse(format!("{before}{}{after}", rows(99))).unwrap();
            let (text, cuts) = fitted(&whole, 1000);
            let shown = text.matches(r#"{"n":1.10,"t":"a ,]\"\\"}"#).count();
            assert_eq!(cuts, [Cut { place: place.to_owned(), unit: Unit::Rows, shown, total: 99 }]);
            assert!(shown > 30 && text.starts_with(before) && !text.contains("\"x\""), "{text}");
        }
    }

    #[test]
    fn a_huge_row_keeps_its_small_fields_and_a_whole_page_its_link() {
        let page =
            json!({ "value": [{ "text": "é".repeat(5000), "z": 7 }], "@odata.nextLink": "x" });
        let (text, cuts) = fitted(&json::raw(&page), 1000);
        assert!(text.contains(r#"é…","z":7"#) && text.contains("nextLink"));
        assert_eq!((&*cuts[0].place, cuts[0].total, cuts.len()), ("value[0].text", 5000, 1));
    }

    #[test]
    fn a_document_that_was_read_in_part_ends_after_a_whole_row() {
        let start = format!(r#"{{"a":[1,2],"value":[{},{{"n":[1,2"#, rows(2));
        assert_eq!(
            closed(&start).unwrap().get(),
            format!(r#"{{"a":[1,2],"value":[{}]}}"#, rows(2))
        );
        assert!(closed(r#"{"a":"no, list"#).is_none());
    }

    #[test]
    fn deep_nesting_is_left_out() {
        let deep = Payload::unchecked("[".repeat(100_000) + &"]".repeat(100_000));
        assert!(fitted(&deep, 1000).0.contains(LEFT_OUT));
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf =
            prop_oneof![any::<i64>().prop_map(Value::from), "(?s).{0,400}".prop_map(Value::from)];
        leaf.prop_recursive(4, 60, 8, |inner| {
            let members = prop::collection::vec((".{0,20}", inner.clone()), 0..8);
            prop_oneof![
                prop::collection::vec(inner, 0..8).prop_map(Value::from),
                members.prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn any_value_fits_stays_valid_and_loses_nothing_unsaid(value in any_json(), limit in 300..2000_usize) {
            let (text, cuts) = fitted(&json::raw(&value), limit);
            prop_assert!(text.chars().count() <= limit);
            prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap() == value, cuts.is_empty());
        }
    }
}
