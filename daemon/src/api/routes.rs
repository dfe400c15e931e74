//! One table for each socket, from which its router, its OpenAPI document and the page's routes are made.

/// Defines `routes()`, and for the tests `described()`. A route's comment is its description there,
/// and its handler's name is its `operationId`. If a name follows the state, it also defines a
/// function of that name with the routes that are marked `[page]`.
macro_rules! routes {
    ($state:ty, $page_routes:ident; $($table:tt)+) => {
        routes!($state; $($table)+);
        routes!(@page $page_routes; $($table)+);
    };
    (@page $name:ident; $($(#[doc = $doc:literal])+ $method:ident $path:literal => $($handler:ident)::+ $([$flag:ident])?,)+) => {
        pub fn $name<S>() -> axum::Router<S>
        where
            S: Clone + Send + Sync + 'static,
            std::sync::Arc<$crate::service::Services>: axum::extract::FromRef<S>,
        {
            let router = axum::Router::new();
            $(let router = routes!(@add_if [$($flag)?] router, $path, axum::routing::$method($($handler)::+));)+
            router
        }
    };
    (@add_if [page] $router:ident, $path:literal, $route:expr) => { $router.route($path, $route) };
    (@add_if [] $router:ident, $path:literal, $route:expr) => { $router };
    ($state:ty; $($(#[doc = $doc:literal])+ $method:ident $path:literal => $($handler:ident)::+ $([$flag:ident])?,)+) => {
        pub fn routes() -> axum::Router<$state> {
            axum::Router::new()
                $(.route($path, axum::routing::$method($($handler)::+)))+
                .fallback($crate::api::wire::no_such_route)
                .method_not_allowed_fallback($crate::api::wire::no_such_method)
                .layer(axum::middleware::map_request($crate::api::unread::discard_unread))
        }

        #[cfg(test)]
        pub fn described(document: &mut $crate::api::openapi::Description) {
            $(
                let route = $crate::api::openapi::Route {
                    method: stringify!($method),
                    path: $path,
                    handler: stringify!($($handler)::+),
                    description: concat!($($doc),+),
                    flags: &[$(stringify!($flag))?],
                };
                document.add(route, $($handler)::+);
            )+
        }
    };
}

pub(super) use routes;
