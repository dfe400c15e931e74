//! Taking the placeholder out of a request, where a service would take it for a wrong credential.

use gatepost_proto::PLACEHOLDER;
use memchr::memmem;

use crate::domain::Outbound;

/// The other fields of the query keep their spelling, since a service may have signed it.
pub fn remove(request: &mut Outbound) {
    let holding = request
        .headers
        .iter()
        .filter(|(_, value)| memmem::find(value.as_bytes(), PLACEHOLDER.as_bytes()).is_some());
    for name in Vec::from_iter(holding.map(|(name, _)| name.clone())) {
        request.headers.remove(name);
    }
    if let Some(query) = request.url.query().filter(|it| it.contains(PLACEHOLDER)) {
        let is_kept = |field: &&str| field.split_once('=').is_none_or(|it| it.1 != PLACEHOLDER);
        let query = Vec::from_iter(query.split('&').filter(is_kept)).join("&");
        request.url.set_query(Some(&*query).filter(|it| !it.is_empty()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_placeholder_leaves_the_headers_and_the_query_and_all_else_stays() {
        let url = format!("https://a.test/?a=b%20c&key={PLACEHOLDER}&alt=sse");
        let mut request = Outbound::get(url.parse().unwrap());
        request.headers.insert("private-token", format!("Key {PLACEHOLDER}").parse().unwrap());
        request.headers.insert("accept", "*/*".parse().unwrap());
        remove(&mut request);
        assert_eq!(request.url.query(), Some("a=b%20c&alt=sse"));
        assert_eq!(Vec::from_iter(request.headers.keys()), ["accept"]);
    }
}
