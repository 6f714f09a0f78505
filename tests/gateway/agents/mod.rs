//! Python files as tools: how they load, what they import, and what they return and store.

mod binding;
mod dependencies;
mod folders;
mod imports;
mod kernel;
mod loading;
mod ordinary_python;
mod preloading;
mod results;
mod scan_cache;
mod schemas;
mod storage;
mod tool_modules;
mod unflushed;
