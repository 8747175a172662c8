pub(crate) fn check(_: &str) {}
