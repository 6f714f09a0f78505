//! Tests of the real binary, driven the way its users drive it: one module per topic.

mod access;
mod access_matrix;
mod admission;
mod agentsmd_cli;
mod agentsmd_forms;
mod agentsmd_properties;
mod agreement;
mod approvals;
mod audit;
mod bad_input;
mod binding;
mod chat;
#[cfg(unix)]
mod check;
mod cli;
#[cfg(unix)]
mod client_config;
#[cfg(unix)]
mod cluster;
#[cfg(unix)]
mod commands;
mod concurrency;
#[cfg(unix)]
mod config_mistakes;
mod config_schema;
mod deadlines;
#[cfg(target_os = "linux")]
mod docs_configs;
mod docs_links;
#[cfg(target_os = "linux")]
mod docs_messages;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod docs_pages;
#[cfg(target_os = "linux")]
mod docs_readme;
mod docs_reference;
mod drop_in;
mod drop_in_flags;
mod environment;
#[cfg(target_os = "linux")]
mod exhaustion;
mod explain;
mod folders;
mod http_lifecycle;
mod http_protocol;
mod http_sessions;
mod imports;
mod isolation;
mod kernel;
mod limits_bench;
mod limits_files;
mod limits_messages;
mod limits_output;
mod limits_waiting;
mod loading;
mod lock;
mod lookup;
mod metrics;
#[cfg(unix)]
mod orchestrating;
mod ordinary_python;
mod platforms;
#[cfg(target_os = "linux")]
mod process_tree;
mod properties_replies;
mod protocol;
mod reload;
mod reload_edges;
mod results;
mod rules;
#[cfg(target_os = "linux")]
mod sandbox_bench;
#[cfg(target_os = "linux")]
mod sandbox_files;
#[cfg(target_os = "linux")]
mod sandbox_network;
#[cfg(target_os = "linux")]
mod sandbox_processes;
#[cfg(target_os = "linux")]
mod sandbox_recipes;
#[cfg(target_os = "linux")]
mod sandbox_settings;
mod schemas;
#[cfg(unix)]
mod servers_bench;
#[cfg(unix)]
mod servers_cli;
#[cfg(unix)]
mod servers_distrust;
#[cfg(unix)]
mod servers_failures;
#[cfg(unix)]
mod servers_http;
#[cfg(unix)]
mod servers_policy;
#[cfg(target_os = "linux")]
mod servers_processes;
#[cfg(unix)]
mod servers_relay;
#[cfg(unix)]
mod stock;
mod storage;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod support;
mod tenants;
mod tenants_bench;
#[cfg(unix)]
mod tenants_reach;
mod token_commands;
#[cfg(unix)]
mod token_delegation;
mod token_issuers;
mod token_provider;
mod tool_modules;
mod trust;
mod unflushed;
mod unreadable;
#[cfg(unix)]
mod wingman;
#[cfg(unix)]
mod wingman_guardrails;
#[cfg(unix)]
mod wingman_stand_in;
mod workspace_files;
#[cfg(unix)]
mod workspace_git;
mod workspace_orchestrator;
