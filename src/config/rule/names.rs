//! The names that a condition uses, for finding those that nothing defines.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::{ExecutionError, IdedExpr};

use super::{Condition, VARIABLES};

#[derive(Default)]
pub(crate) struct Names<'a> {
    pub(crate) unknown_variables: BTreeSet<&'a str>,
    pub(crate) unknown_functions: BTreeSet<&'a str>,
    /// Each `claims.NAME`.
    pub(crate) claims: BTreeSet<&'a str>,
}

impl Condition {
    pub(crate) fn names(&self) -> Names<'_> {
        let mut names = Names::default();
        names.collect(&self.expression, &VARIABLES);
        names
    }
}

impl<'a> Names<'a> {
    fn collect(&mut self, expression: &'a IdedExpr, defined: &[&'a str]) {
        let parts = match &expression.expr {
            Expr::Ident(name) => {
                if !defined.contains(&name.as_str()) && is_undeclared(expression.expr.clone()) {
                    self.unknown_variables.insert(name);
                }
                Vec::new()
            }
            Expr::Select(select) => {
                if matches!(&select.operand.expr, Expr::Ident(name) if name == "claims") {
                    self.claims.insert(&select.field);
                }
                vec![&*select.operand]
            }
            Expr::Call(call) => self.operands_of(call),
            Expr::Comprehension(it) => {
                let own = [&it.iter_var, &it.accu_var].into_iter().chain(&it.iter_var2);
                let inside = Vec::from_iter(own.map(String::as_str).chain(defined.iter().copied()));
                for part in [&it.loop_cond, &it.loop_step, &it.result] {
                    self.collect(part, &inside);
                }
                vec![&it.iter_range, &it.accu_init]
            }
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => Vec::from_iter(map.entries.iter().flat_map(|it| match &it.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })),
            Expr::Struct(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
        };
        parts.into_iter().for_each(|part| self.collect(part, defined));
    }

    /// The library lists no functions, so each is tried on empty lists, which any known one
    /// takes or refuses for their type.
    fn operands_of(&mut self, call: &'a CallExpr) -> Vec<&'a IdedExpr> {
        let empty = || IdedExpr { id: 0, expr: Expr::List(Default::default()) };
        let is_unknown = |target| {
            let (func_name, args) = (call.func_name.clone(), call.args.iter().map(|_| empty()));
            is_undeclared(Expr::Call(CallExpr { func_name, target, args: args.collect() }))
        };
        let is_named = call.func_name.starts_with(char::is_alphabetic);
        // As in `optional.of(1)`.
        let is_namespace = |target: &IdedExpr| {
            matches!(target.expr, Expr::Ident(_)) && !is_unknown(Some(target.clone().into()))
        };
        let target = call.target.as_deref().filter(|it| !(is_named && is_namespace(it)));
        if is_named
            && target.is_some() == call.target.is_some()
            && is_unknown(target.map(|_| empty().into()))
        {
            self.unknown_functions.insert(&call.func_name);
        }
        target.into_iter().chain(&call.args).collect()
    }
}

fn is_undeclared(expr: Expr) -> bool {
    let outcome = cel::Value::resolve(&IdedExpr { id: 0, expr }, &cel::Context::default());
    matches!(outcome, Err(ExecutionError::UndeclaredReference(_)))
}
