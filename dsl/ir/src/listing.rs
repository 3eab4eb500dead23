//! A graph as text, one line for each operator that the user wrote.

use crate::{Graph, Printable, graph::Parts, op::Op, valid::NodeId};
use std::fmt;

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = Parts::of(self);
        let reference = |node: NodeId| format!("%{}", parts[node].origin.index());
        for (index, node) in parts.nodes.iter().enumerate() {
            // The last node of a composite is its result.
            if parts.nodes.get(index + 1).is_some_and(|next| next.origin == node.origin) {
                continue;
            }
            let (id, used) = (NodeId(index as u32), &parts[node.origin]);
            let operands: Vec<String> = used.operands.iter().copied().map(reference).collect();
            write!(f, "{} = {}({})", reference(id), used.origin.operator, operands.join(", "))?;
            match node.op {
                Op::Failed(_) => write!(f, " failed")?,
                _ => write!(f, ": {}", parts.info("", id).type_text())?,
            }
            match &node.name {
                Some(name) => writeln!(f, "  // {}", Printable(name))?,
                None => writeln!(f)?,
            }
        }
        for update in &parts.updates {
            writeln!(f, "update {} <- {}", reference(update.parameter), reference(update.value))?;
        }
        for port in &parts.outputs {
            writeln!(f, "output {}  // {}", reference(port.node), Printable(&port.name))?;
        }
        Ok(())
    }
}
