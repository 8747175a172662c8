//! Spans and events for the feature `tracing`. Without it they are nothing.
//!
//! A subscriber is a user's code, so none is made while a lock is held.

/// Enters a span until the result is dropped.
macro_rules! span {
    ($level:ident, $($fields:tt)*) => {{
        #[cfg(feature = "tracing")]
        let entered = tracing::span!(target: "gpu_rt", tracing::Level::$level, $($fields)*).entered();
        #[cfg(not(feature = "tracing"))]
        let entered = std::marker::PhantomData::<()>;
        entered
    }};
}
pub(crate) use span;

macro_rules! event {
    ($level:ident, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::event!(target: "gpu_rt", tracing::Level::$level, $($fields)*)
    };
}
pub(crate) use event;
