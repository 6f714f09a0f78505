//! Who gets which tools, and the commands that report it.

mod agreement;
mod explain;
mod matrix;
mod roles;
