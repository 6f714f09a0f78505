//! What a role's calls can reach, whatever their code tries.

#![cfg(target_os = "linux")]

mod files;
mod hosts;
mod network;
mod processes;
mod recipes;
mod settings;
