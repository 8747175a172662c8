//! Spans and events for the feature `tracing`. Without the feature they expand to nothing.
//!
//! A subscriber is user code, so no span or event may be made while a lock is held.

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

/// Emits an event.
macro_rules! event {
    ($level:ident, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::event!(target: "gpu_rt", tracing::Level::$level, $($fields)*)
    };
}
pub(crate) use event;
