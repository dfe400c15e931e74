//! One table for each socket, from which both its router and its OpenAPI document are made.

/// Defines `routes()`, and for the tests `described()`. A route's comment is its description there,
/// and its handler's name is its `operationId`.
macro_rules! routes {
    ($state:ty; $($(#[doc = $doc:literal])+ $method:ident $path:literal => $handler:path,)+) => {
        fn routes() -> axum::Router<$state> {
            axum::Router::new()
                $(.route($path, axum::routing::$method($handler)))+
                .fallback(super::wire::no_such_route)
                .method_not_allowed_fallback(super::wire::no_such_method)
                .layer(axum::middleware::map_request(super::unread::discard_unread))
        }

        #[cfg(test)]
        pub(super) fn described(document: &mut super::openapi::Description) {
            $(document.add([stringify!($method), $path, stringify!($handler), concat!($($doc),+)], $handler);)+
        }
    };
}

pub(super) use routes;
