//! Keeping an agent's own sign-in alike inside and outside.
//!
//! The person's file is the authority. Nothing leaves the sandbox but the tokens of a sign-in that
//! the person has, and only if they are well formed, of the same account and no older.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use gatepost_proto::{AgentSignIn, MAX_DOCUMENT_BYTES};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{self, AgentStore};
use crate::platform::files::{self, Replacement};

const MAX_TOKEN_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// A run starts with what the person has, whatever an earlier one has left.
    Start,
    During,
}

#[derive(Debug, PartialEq)]
pub enum State {
    Shared,
    OnlyInside,
}

/// Digests of a sign-in as both sides last had it. They tell which side has changed since.
#[derive(PartialEq, Serialize, Deserialize)]
struct Agreed {
    whole: String,
    tokens: String,
}

#[derive(Debug, PartialEq)]
enum Step {
    Nothing,
    CopyIn,
    /// With what the person's sign-in is to become.
    CopyOut(Value),
}

/// Adds the sign-ins that earlier runs got from the same files, since the person may have removed one.
pub fn with_earlier_ones(sign_ins: &[AgentSignIn], store: &AgentStore) -> Vec<AgentSignIn> {
    let mut all = sign_ins.to_vec();
    for sign_in in sign_ins.iter().filter(|it| it.key.is_some()) {
        for key in store.recall::<BTreeMap<String, Agreed>>(&sign_in.path).into_keys() {
            let earlier = AgentSignIn { key: Some(key), ..sign_in.clone() };
            if !all.contains(&earlier) {
                all.push(earlier);
            }
        }
    }
    all
}

pub fn reconcile(sign_in: &AgentSignIn, store: &AgentStore, moment: Moment) -> io::Result<State> {
    let _turn = store::take_turn()?;
    let private = store.file(&sign_in.path)?;
    let inside_text = private.read(MAX_DOCUMENT_BYTES as u64);
    let outside_text = match files::read_text(&sign_in.path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        read => Some(read?),
    };
    // A file that is written in place is empty or cut short for a moment. Its last write brings another pass.
    let is_being_written =
        inside_text.as_ref().is_ok_and(Vec::is_empty) && moment == Moment::During;
    let outside_file = outside_text.as_deref().map_or(Ok(Value::Null), serde_json::from_str);
    let Some(mut outside_file) = outside_file.ok().filter(|_| !is_being_written) else {
        return Ok(State::Shared);
    };
    let mut inside_file: Value =
        serde_json::from_slice(&inside_text.unwrap_or_default()).unwrap_or_default();
    let [inside, mut outside] =
        [&inside_file, &outside_file].map(|file| entry(sign_in, file).clone());

    let mut records: BTreeMap<String, Agreed> = store.recall(&sign_in.path);
    let key = sign_in.key.clone().unwrap_or_default();
    let agreed = records.remove(&key);
    if outside.is_null() && agreed.is_none() {
        return Ok(if inside.is_null() { State::Shared } else { State::OnlyInside });
    }
    match next_step(sign_in, &inside, &outside, agreed.as_ref(), moment) {
        Step::Nothing => return Ok(State::Shared),
        Step::CopyIn if inside == outside => {}
        Step::CopyIn => {
            set_entry(sign_in, &mut inside_file, outside.clone());
            match inside_file {
                Value::Null => private.remove()?,
                file => private.replace(&serde_json::to_vec_pretty(&file)?)?,
            }
        }
        Step::CopyOut(refreshed) => {
            outside = refreshed;
            set_entry(sign_in, &mut outside_file, outside.clone());
            write_outside(sign_in, &outside_text.unwrap_or_default(), &outside_file)?;
        }
    }
    let now = (!outside.is_null()).then(|| Agreed::on(sign_in, &outside));
    if now != agreed {
        records.extend(now.map(|now| (key, now)));
        store.note(&sign_in.path, &records)?;
    }
    Ok(State::Shared)
}

fn next_step(
    sign_in: &AgentSignIn,
    inside: &Value,
    outside: &Value,
    agreed: Option<&Agreed>,
    moment: Moment,
) -> Step {
    let Some(agreed) = agreed else { return Step::CopyIn };
    let has_changed_outside = Agreed::on(sign_in, outside).whole != agreed.whole;
    let has_changed_inside = Agreed::on(sign_in, inside).tokens != agreed.tokens;
    let [inside_time, outside_time] = [inside, outside].map(|it| time_of(sign_in, it));
    let is_newer =
        inside_time > outside_time || inside_time == outside_time && !has_changed_outside;
    match with_tokens_of(sign_in, inside, outside).filter(|_| is_newer) {
        Some(refreshed) if has_changed_inside && refreshed != *outside => Step::CopyOut(refreshed),
        _ if moment == Moment::Start => Step::CopyIn,
        // A copy of the agent outside has written back what it had read before the last refresh.
        Some(_) if inside_time > outside_time => Step::Nothing,
        _ if has_changed_outside => Step::CopyIn,
        _ => Step::Nothing,
    }
}

/// The person's sign-in with the tokens from inside. Nothing if those are not fit to be carried out.
fn with_tokens_of(sign_in: &AgentSignIn, inside: &Value, outside: &Value) -> Option<Value> {
    let at = |value: &'_ Value, pointer: &str| {
        value.pointer(pointer).filter(|it| !it.is_null()).cloned()
    };
    let is_of_another = |pointer: &String| {
        at(inside, pointer).zip(at(outside, pointer)).is_some_and(|(one, other)| one != other)
    };
    let first = sign_in.tokens.first()?;
    if sign_in.account.iter().any(is_of_another)
        || at(inside, first).and(at(outside, first)).is_none()
    {
        return None;
    }
    let mut refreshed = outside.clone();
    for pointer in &sign_in.tokens {
        let Some(token) = at(inside, pointer) else { continue };
        let is_fit = match (&token, at(outside, pointer)) {
            (Value::String(text), None | Some(Value::String(_))) => {
                (1..=MAX_TOKEN_BYTES).contains(&text.len())
                    && text.bytes().all(|it| it.is_ascii_graphic())
            }
            (Value::Number(_), None | Some(Value::Number(_))) => true,
            _ => false,
        };
        let (table, key) = pointer.rsplit_once('/').filter(|_| is_fit)?;
        refreshed.pointer_mut(table)?.as_object_mut()?.insert(key.to_owned(), token);
    }
    Some(refreshed)
}

/// In microseconds if it is a text. Both sides write it in the same way.
fn time_of(sign_in: &AgentSignIn, entry: &Value) -> Option<f64> {
    let time = entry.pointer(&sign_in.time)?;
    let of_text = || Some(time.as_str()?.parse::<jiff::Timestamp>().ok()?.as_microsecond() as f64);
    time.as_f64().or_else(of_text)
}

fn write_outside(sign_in: &AgentSignIn, expected: &str, file: &Value) -> io::Result<()> {
    let content = serde_json::to_vec_pretty(file)?;
    match files::replace_expected(&sign_in.path, expected.as_bytes(), &content)
        .map_err(io::Error::other)?
    {
        Replacement::Done => return Ok(()),
        Replacement::Refused => {}
        Replacement::Displaced(newer) if newer.is_empty() => return Ok(()),
        Replacement::Displaced(newer) => {
            files::replace(&sign_in.path, &newer).map_err(io::Error::other)?
        }
    }
    Err(io::Error::other("another program was writing it"))
}

fn entry<'a>(sign_in: &AgentSignIn, file: &'a Value) -> &'a Value {
    sign_in.key.as_ref().map_or(file, |key| &file[key])
}

fn set_entry(sign_in: &AgentSignIn, file: &mut Value, entry: Value) {
    match (&sign_in.key, file) {
        (None, file) => *file = entry,
        (Some(key), Value::Object(members)) if entry.is_null() => drop(members.remove(key)),
        (Some(key), Value::Object(members)) => drop(members.insert(key.clone(), entry)),
        (Some(key), file) => *file = json!({ key: entry }),
    }
}

impl Agreed {
    fn on(sign_in: &AgentSignIn, entry: &Value) -> Self {
        let tokens = Vec::from_iter(sign_in.tokens.iter().map(|it| entry.pointer(it)));
        let [whole, tokens] =
            [entry, &json!(tokens)].map(|it| store::digest(it.to_string().as_bytes()));
        Self { whole, tokens }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{MetadataExt, symlink};
    use std::path::PathBuf;

    use gatepost_proto::AgentNeeds;

    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    /// A sign-in that has been copied in once.
    struct Sides {
        disk: Disk,
        store: AgentStore,
        sign_in: AgentSignIn,
        inside: PathBuf,
        outside: PathBuf,
    }

    fn file(token: &str, time: u64) -> Value {
        json!({ "own": { "token": token, "time": time, "user": "me" } })
    }

    fn write(path: &PathBuf, value: &Value) {
        fs::write(path, value.to_string()).unwrap();
    }

    fn read(path: &PathBuf) -> Value {
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    impl Sides {
        fn new() -> Self {
            let disk = Disk::with(&["kit/auth.json"]);
            let (directory, outside) = (disk.0.join("kit"), disk.0.join("kit/auth.json"));
            let needs =
                AgentNeeds::new("kit".parse().unwrap()).with_directories([directory.clone()]);
            let store = AgentStore::new(&needs, &disk.0.join("private"));
            files::private_dir(&store.directory(&directory)).unwrap();
            let sign_in = AgentSignIn {
                path: outside.clone(),
                key: Some("own".to_owned()),
                tokens: vec!["/token".to_owned(), "/time".to_owned()],
                time: "/time".to_owned(),
                account: vec!["/user".to_owned()],
            };
            let inside = store.directory(&directory).join("auth.json");
            write(&outside, &json!({ "own": file("first", 5)["own"], "other": "key" }));
            let sides = Self { disk, store, sign_in, inside, outside };
            sides.reconcile(Moment::Start);
            sides
        }

        fn reconcile(&self, moment: Moment) -> State {
            reconcile(&self.sign_in, &self.store, moment).unwrap()
        }

        fn tokens(&self, moment: Moment) -> [Value; 2] {
            self.reconcile(moment);
            [&self.inside, &self.outside].map(|it| read(it)["own"]["token"].clone())
        }
    }

    #[test]
    fn only_the_own_sign_in_goes_in_and_only_its_tokens_come_out() {
        let sides = Sides::new();
        assert_eq!(read(&sides.inside), file("first", 5));
        let own = json!({ "token": "second", "time": 6, "user": "me", "url": "http://a.test" });
        write(&sides.inside, &json!({ "own": own, "other": "new", "further": {} }));
        sides.reconcile(Moment::During);
        assert_eq!(
            read(&sides.outside),
            json!({ "own": file("second", 6)["own"], "other": "key" })
        );
        assert_eq!(sides.outside.metadata().unwrap().mode() & 0o777, 0o600);
    }

    #[test]
    fn what_is_no_refresh_stays_inside_and_is_gone_at_the_next_start() {
        let large = "a".repeat(MAX_DOCUMENT_BYTES);
        let of_another = json!({ "own": { "token": "b", "time": 9, "user": "you" } });
        let values = [
            file("older", 4),
            file("", 9),
            file(&large, 9),
            file("a\nb", 9),
            of_another,
            json!({}),
        ];
        let texts =
            values.map(|it| it.to_string()).into_iter().chain(["", "{\"own\":"].map(String::from));
        let sides = Sides::new();
        let before = read(&sides.outside);
        let check = || {
            sides.reconcile(Moment::During);
            assert_eq!(read(&sides.outside), before);
            assert_eq!(sides.tokens(Moment::Start), ["first", "first"]);
        };
        for text in texts {
            fs::write(&sides.inside, text).unwrap();
            check();
        }
        fs::remove_file(&sides.inside).unwrap();
        check();
        write(&sides.disk.0.join("elsewhere"), &file("linked", 9));
        fs::remove_file(&sides.inside).unwrap();
        symlink(sides.disk.0.join("elsewhere"), &sides.inside).unwrap();
        check();
    }

    #[test]
    fn the_newer_token_wins_when_both_sides_have_changed_even_at_a_start() {
        let sides = Sides::new();
        for (inside, outside, winner) in [(7, 6, "inside"), (8, 9, "outside")] {
            write(&sides.inside, &file("inside", inside));
            write(&sides.outside, &file("outside", outside));
            assert_eq!(sides.tokens(Moment::Start), [winner, winner]);
        }
    }

    #[test]
    fn an_older_token_outside_reaches_only_the_next_run() {
        let sides = Sides::new();
        write(&sides.outside, &file("older", 4));
        assert_eq!(sides.tokens(Moment::During), ["first", "older"]);
        assert_eq!(sides.tokens(Moment::Start), ["older", "older"]);
    }

    #[test]
    fn signing_out_outside_holds_inside_and_a_sign_in_inside_stays_there() {
        let sides = Sides::new();
        fs::remove_file(&sides.outside).unwrap();
        assert_eq!(sides.reconcile(Moment::During), State::Shared);
        assert_eq!(read(&sides.inside), json!({}));
        write(&sides.inside, &file("own", 9));
        assert_eq!(sides.reconcile(Moment::Start), State::OnlyInside);
        assert!(!sides.outside.exists() && read(&sides.inside) == file("own", 9));
    }
}
