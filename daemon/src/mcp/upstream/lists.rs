//! Reading all of a server's lists.

use std::{collections::HashSet, sync::Arc, time::Duration};

use gatepost_proto::{ErrorCode, MAX_MESSAGE_BYTES, Result, text};
use serde_json::json;

use super::connection::{Connection, Request};
use crate::domain::{
    Catalog, Digest, Item, Items, List, MAX_ITEMS, METHOD_NOT_FOUND, Method, Payload, Reply,
    describe_error, offers,
};
use crate::runtime::offload;

/// For all but the first page of tools, without which a server is of no use.
const PAGING_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = MAX_ITEMS;
const MAX_NAME_CHARS: usize = 128;

impl Connection {
    pub async fn read_catalog(self: &Arc<Self>) -> Result<Catalog> {
        let [tools, prompts, resources, templates] = List::ALL.map(|list| self.read_list(list));
        let (tools, prompts, resources, templates) =
            tokio::try_join!(tools, prompts, resources, templates)?;
        Ok(Catalog {
            era: self.era,
            capabilities: self.capabilities.clone(),
            instructions: self.instructions.clone(),
            lists: [tools.items, prompts.items, resources.items, templates.items],
            left_out: tools.left_out,
            asks_for_roots: None,
            has_both_eras: self.has_both_eras,
        })
    }

    /// If paging cannot finish, what was gathered is kept.
    async fn read_list<'a>(self: &'a Arc<Self>, list: List) -> Result<Pages<'a>> {
        let declared = |list: List| offers(&self.capabilities, list.capability(), None);
        let mut pages = Pages {
            connection: self,
            list,
            items: Items::default(),
            left_out: Vec::new(),
            bytes: 0,
        };
        // A server that declares nothing at all usually has tools.
        if !(declared(list) || list == List::Tools && !List::ALL.into_iter().any(declared)) {
            return Ok(pages);
        }
        let mut cursor = None;
        if list == List::Tools {
            cursor = pages.read(None).await?;
        }
        let rest = async {
            if list != List::Tools {
                cursor = pages.read(None).await?;
            }
            let mut seen = HashSet::new();
            let mut is_new =
                |next: &String| seen.len() < MAX_PAGES && seen.insert(Digest::of([next]));
            while let Some(next) = cursor.take().filter(&mut is_new) {
                cursor = pages.read(Some(&next)).await?;
            }
            Result::<()>::Ok(())
        };
        match tokio::time::timeout(PAGING_TIMEOUT, rest).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) if self.is_forgotten() => return Err(error),
            Ok(Err(error)) if list == List::Tools && error.code == ErrorCode::LimitReached => {
                return Err(error);
            }
            _ => self.board.observer.noise(&format!(
                "{} did not finish; serving what it gave",
                Method::List(list).name()
            )),
        }
        Ok(pages)
    }
}

struct Pages<'a> {
    connection: &'a Arc<Connection>,
    list: List,
    items: Items,
    left_out: Vec<(String, String)>,
    bytes: usize,
}

impl Pages<'_> {
    /// Reads one page, and gives the cursor of the next.
    async fn read(&mut self, cursor: Option<&str>) -> Result<Option<String>> {
        let connection = self.connection;
        let method = Method::List(self.list);
        let (label, observer) = (&connection.label, &connection.board.observer);
        let params = cursor.map_or_else(|| json!({}), |cursor| json!({ "cursor": cursor }));
        let page = match connection.send(Request::own(method, &params)).await?.answer().await? {
            Reply::Result(page) => page,
            Reply::Error(error) => {
                let (code, message) = describe_error(&error);
                if code == METHOD_NOT_FOUND {
                    return Ok(None);
                }
                observer.noise(&format!("{} failed: {message}", method.name()));
                let message = format!("{label} answered {} with error {code}", method.name());
                bail!(ServerError, message, "gatepost logs {label}");
            }
        };
        let _ = connection.state.working_list.set(self.list);
        self.bytes += page.bytes();
        let (list, text) = (self.list, page.clone());
        let check = move |item: Payload| (Item::listed(list, &item), item);
        let checked = move || Vec::from_iter(text.items(list.member()).into_iter().map(check));
        for (listed, item) in offload(page.bytes(), checked).await {
            if let Err(reason) = listed.map(|(key, item)| self.items.add(key, item)) {
                let name = item.object().read::<String>("name");
                let name = text::excerpt(&name.unwrap_or_default(), MAX_NAME_CHARS);
                let list = method.name();
                observer.noise(&format!("left the malformed \"{name}\" out of {list}: {reason}"));
                if self.left_out.len() < MAX_ITEMS {
                    self.left_out.push((name, reason.to_owned()));
                }
            }
            if self.items.len() > MAX_ITEMS || self.bytes > MAX_MESSAGE_BYTES {
                let limit = format!("{MAX_ITEMS} items or {} MiB", MAX_MESSAGE_BYTES >> 20);
                let kind = self.list.member();
                let message = format!("the {kind} of {label} are more than the limit of {limit}");
                bail!(LimitReached, message, "set the server up to offer fewer");
            }
        }
        // An empty cursor is one like any other. A server that means the end by it repeats a cursor.
        Ok(page.read("nextCursor"))
    }
}
