//! Turns a parsed model into a [`Body`]: resolves names, inlines functions and reads tensors.

use crate::{
    Error, Unsupported,
    body::{Attribute, Attributes, Body, Step, TensorId, sorted},
    limits::{MAX_NESTING, MAX_PORTS, NodeBudget, surcharge},
    proto::{
        AttributeProto, AttributeType, FunctionProto, GraphProto, ModelProto, NodeProto,
        OperatorSetIdProto,
    },
    tensor::TensorReader,
};
use std::{
    collections::{HashMap, HashSet},
    ptr,
    sync::Arc,
};

/// The main graph, and the name of each [`TensorId`].
pub(crate) fn resolve(
    model: &ModelProto,
    graph: &GraphProto,
    tensors: &mut TensorReader,
) -> Result<(Body, Vec<String>), Error> {
    let functions = model.functions.iter();
    let mut resolver = Resolver {
        functions: functions.map(|f| ((domain(&f.domain), &*f.name, &*f.overload), f)).collect(),
        tensors,
        names: Vec::new(),
        converted: HashMap::new(),
        budget: NodeBudget::new(),
    };
    let opsets = opsets(&model.opset_import).collect();
    let frame = Frame { opsets: &opsets, arguments: &HashMap::new(), prefix: "", depth: 0 };
    let body = resolver.graph(graph, None, frame)?;
    Ok((body, resolver.names))
}

fn domain(name: &str) -> &str {
    if name == "ai.onnx" { "" } else { name }
}

fn opsets(imports: &[OperatorSetIdProto]) -> impl Iterator<Item = (&str, i64)> {
    imports.iter().map(|import| (domain(&import.domain), import.version.unwrap_or_default()))
}

/// The names of one graph or function. `None` is an optional input that the caller left out.
struct Scope<'a> {
    tensors: HashMap<&'a str, Option<TensorId>>,
    outer: Option<&'a Scope<'a>>,
}

impl Scope<'_> {
    fn find(&self, name: &str, user: &str) -> Result<Option<TensorId>, Error> {
        if name.is_empty() {
            return Ok(None);
        }
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer);
        scopes.find_map(|scope| scope.tensors.get(name).copied()).ok_or_else(|| Error::Malformed {
            cause: format!("`{user}` uses the tensor `{name}`, which nothing defines"),
        })
    }

    fn find_each(&self, names: &[String], user: &str) -> Result<Vec<Option<TensorId>>, Error> {
        names.iter().map(|name| self.find(name, user)).collect()
    }
}

/// What the nodes of the model, or of one call of a function, have in common.
#[derive(Clone, Copy)]
struct Frame<'a> {
    opsets: &'a HashMap<&'a str, i64>,
    /// The attributes of the call.
    arguments: &'a HashMap<String, Arc<Attribute>>,
    /// What the names of its nodes and tensors start with.
    prefix: &'a str,
    depth: usize,
}

impl Frame<'_> {
    fn deeper(self, node: &str) -> Result<Self, Error> {
        if self.depth == MAX_NESTING {
            let cause =
                format!("at `{node}`, subgraphs and functions nest over {MAX_NESTING} deep");
            return Err(Error::TooLarge { cause });
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

struct Resolver<'m> {
    /// By domain, name and overload.
    functions: HashMap<(&'m str, &'m str, &'m str), &'m FunctionProto>,
    tensors: &'m mut TensorReader,
    names: Vec<String>,
    /// So that all calls of a function share the data of its attributes.
    converted: HashMap<*const AttributeProto, Arc<Attribute>>,
    budget: NodeBudget,
}

impl Resolver<'_> {
    fn define<'a>(
        &mut self,
        name: &'a str,
        scope: &mut Scope<'a>,
        frame: Frame,
    ) -> Result<TensorId, Error> {
        let id = TensorId(self.names.len());
        if scope.tensors.insert(name, Some(id)).is_some() {
            return Err(Error::Malformed {
                cause: format!("the tensor `{name}` is defined twice"),
            });
        }
        self.names.push(format!("{}{name}", frame.prefix));
        Ok(id)
    }

    fn graph<'a>(
        &mut self,
        graph: &'a GraphProto,
        outer: Option<&'a Scope<'a>>,
        frame: Frame,
    ) -> Result<Body, Error> {
        let first_own = TensorId(self.names.len());
        let mut scope = Scope { tensors: HashMap::new(), outer };
        let (mut initializers, mut packed) = (Vec::new(), Vec::new());
        for tensor in &graph.initializer {
            let (bytes, form) = self.tensors.packed(tensor)?.unzip();
            let stored = bytes.map_or_else(|| self.tensors.lazy(tensor), |bytes| Ok(Ok(bytes)))?;
            let id = self.define(&tensor.name, &mut scope, frame)?;
            initializers.push((id, stored));
            packed.extend(form.map(|form| (id, form)));
        }
        for tensor in &graph.sparse_initializer {
            let stored = self.tensors.sparse(tensor)?.map(Into::into);
            let name = tensor.values.as_ref().map_or("", |values| &values.name);
            initializers.push((self.define(name, &mut scope, frame)?, stored));
        }
        let without_default: Vec<_> =
            graph.input.iter().filter(|input| !scope.tensors.contains_key(&*input.name)).collect();
        let inputs =
            without_default.iter().map(|input| self.define(&input.name, &mut scope, frame));
        let inputs: Vec<TensorId> = inputs.collect::<Result<_, _>>()?;

        let mut steps = Vec::new();
        self.nodes(&graph.node, &mut scope, frame, &mut steps)?;
        let outputs = graph.output.iter().map(|output| {
            let id = scope.find(&output.name, "the list of outputs")?;
            id.ok_or_else(|| Error::Malformed { cause: "an output of a graph has no name".into() })
        });
        let outputs: Vec<TensorId> = outputs.collect::<Result<_, _>>()?;
        let read = steps.iter().flat_map(Step::reads).chain(outputs.iter().copied());
        let mut captured: Vec<TensorId> = read.filter(|&id| id < first_own).collect();
        captured.sort_unstable();
        captured.dedup();
        let leaves = initializers.iter().map(|(id, _)| id).chain(&inputs);
        let bytes = self.name_bytes(leaves.chain(&outputs).copied());
        let listed = initializers.len() + graph.input.len() + outputs.len();
        let weight = 1 + surcharge(listed, bytes);
        Ok(Body { inputs, initializers, packed, steps: sorted(steps)?, outputs, captured, weight })
    }

    fn nodes<'a>(
        &mut self,
        nodes: &'a [NodeProto],
        scope: &mut Scope<'a>,
        frame: Frame,
        steps: &mut Vec<Step>,
    ) -> Result<(), Error> {
        for output in nodes.iter().flat_map(|node| &node.output).filter(|name| !name.is_empty()) {
            self.define(output, scope, frame)?;
        }
        for node in nodes {
            let mut names = [&node.name].into_iter().chain(&node.output);
            let name = names.find(|name| !name.is_empty()).unwrap_or(&node.op_type);
            let name = format!("{}{name}", frame.prefix);
            let ports = node.input.len() + node.output.len() + node.attribute.len();
            if ports > MAX_PORTS {
                let cause =
                    format!("node `{name}` has over {MAX_PORTS} inputs, outputs and attributes");
                return Err(Error::TooLarge { cause });
            }
            let domain = domain(&node.domain);
            let mut step = Step {
                operator: match domain {
                    "" => node.op_type.clone(),
                    _ => format!("{domain}.{}", node.op_type),
                },
                // onnxruntime's tools may leave their own domain out of the imports.
                opset: frame
                    .opsets
                    .get(domain)
                    .copied()
                    .unwrap_or((domain == "com.microsoft").into()),
                inputs: scope.find_each(&node.input, &name)?,
                outputs: scope.find_each(&node.output, &name)?,
                attributes: self.attributes(&node.attribute, &name, scope, frame)?,
                name: name.into(),
                weight: 0,
                is_nested: frame.depth > 0,
            };
            step.weight = 1 + surcharge(ports, self.bytes_of(&step));
            self.budget.spend(step.weight, &step.name)?;
            match self.functions.get(&(domain, &node.op_type, &node.overload)).copied() {
                Some(function) => self.inline(function, step, frame, steps)?,
                None if domain.is_empty() && !frame.opsets.contains_key(domain) => {
                    let cause =
                        format!("no `opset_import` gives a version for node `{}`", step.name);
                    return Err(Error::Malformed { cause });
                }
                None => steps.push(step),
            }
        }
        Ok(())
    }

    fn name_bytes(&self, ids: impl Iterator<Item = TensorId>) -> usize {
        ids.map(|id| self.names[id.0].len()).sum()
    }

    fn bytes_of(&self, step: &Step) -> usize {
        let tensors = step.inputs.iter().chain(&step.outputs).flatten().copied();
        let attributes = step.attributes.iter().map(|(name, it)| name.len() + it.copied_bytes());
        step.name.len() + step.operator.len() + self.name_bytes(tensors) + attributes.sum::<usize>()
    }

    fn inline(
        &mut self,
        function: &FunctionProto,
        call: Step,
        caller: Frame,
        steps: &mut Vec<Step>,
    ) -> Result<(), Error> {
        let malformed = |cause: &str| Error::Malformed {
            cause: format!("node `{}`: the function `{}` {cause}", call.name, function.name),
        };
        if call.inputs.len() > function.input.len() || call.outputs.len() > function.output.len() {
            return Err(malformed("has fewer inputs or outputs than its call"));
        }
        let names = (function.input.iter().chain(&function.output).chain(&function.attribute))
            .chain(function.attribute_proto.iter().map(|default| &default.name))
            .chain(function.opset_import.iter().map(|import| &import.domain));
        let (items, bytes) = (names.clone().count(), names.map(String::len).sum());
        self.budget.spend(surcharge(items + caller.opsets.len(), bytes), &call.name)?;
        let given = call.inputs.iter().copied().chain(std::iter::repeat(None));
        let tensors = function.input.iter().map(String::as_str).zip(given).collect();
        let mut scope = Scope { tensors, outer: None };

        let caller = caller.deeper(&call.name)?;
        let defaults = self.attributes(&function.attribute_proto, &call.name, &scope, caller)?;
        if call
            .attributes
            .iter()
            .chain(&defaults)
            .any(|(_, it)| matches!(**it, Attribute::Graph(_)))
        {
            // Its uses would multiply past every limit, and its names belong to another scope.
            let cause = "a function cannot take a subgraph as an attribute".into();
            let (name, operator) = (call.name.to_string(), Some((call.operator, call.opset)));
            return Err(Error::Unsupported(vec![Unsupported { name, operator, cause }]));
        }
        let declared: HashSet<&String> =
            function.attribute.iter().chain(defaults.iter().map(|(name, _)| name)).collect();
        if let Some((name, _)) = call.attributes.iter().find(|(name, _)| !declared.contains(name)) {
            return Err(malformed(&format!("has no attribute `{name}`")));
        }
        let arguments = defaults.into_iter().chain(call.attributes.iter().cloned()).collect();
        let mut opsets = caller.opsets.clone();
        opsets.extend(self::opsets(&function.opset_import));
        let prefix = format!("{:.MAX_PREFIX$}/", call.name);
        let frame = Frame { opsets: &opsets, arguments: &arguments, prefix: &prefix, ..caller };
        self.nodes(&function.node, &mut scope, frame, steps)?;

        for (name, &output) in function.output.iter().zip(&call.outputs) {
            steps.extend(output.is_some().then_some(Step {
                name: call.name.clone(),
                operator: "Identity".into(),
                opset: IDENTITY_OPSET,
                inputs: vec![scope.find(name, &function.name)?],
                outputs: vec![output],
                attributes: Vec::new(),
                weight: 1 + surcharge(0, self.name_bytes(output.into_iter())),
                is_nested: true,
            }));
        }
        Ok(())
    }

    fn attributes(
        &mut self,
        protos: &[AttributeProto],
        node: &str,
        scope: &Scope,
        frame: Frame,
    ) -> Result<Attributes, Error> {
        let mut attributes = Vec::with_capacity(protos.len());
        for proto in protos {
            let attribute = if !proto.ref_attr_name.is_empty() {
                frame.arguments.get(&proto.ref_attr_name).cloned()
            } else if let Some(graph) = &proto.g.0 {
                let body = self.graph(graph, Some(scope), frame.deeper(node)?)?;
                self.budget.spend(body.weight + surcharge(body.captured.len(), 0), node)?;
                Some(Attribute::Graph(body).into())
            } else if let Some(known) = self.converted.get(&ptr::from_ref(proto)) {
                Some(known.clone())
            } else {
                let attribute = Arc::new(self.plain_attribute(proto)?);
                self.converted.insert(proto, attribute.clone());
                Some(attribute)
            };
            attributes.extend(attribute.map(|attribute| (proto.name.clone(), attribute)));
        }
        Ok(attributes)
    }

    /// The populated field counts. The declared type matters only where the value is a zero or
    /// an empty list, which a writer may leave out.
    fn plain_attribute(&mut self, proto: &AttributeProto) -> Result<Attribute, Error> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if let Some(tensor) = &proto.t.0 {
            return match self.tensors.packed(tensor)? {
                Some((bytes, form)) => {
                    Ok(Attribute::Packed(bytes.read().map_err(Error::unread)?, form))
                }
                None => self.tensors.dense(tensor).map(Attribute::Tensor),
            };
        }
        if let Some(tensor) = &proto.sparse_tensor.0 {
            return self.tensors.sparse(tensor).map(Attribute::Tensor);
        }
        let populated = [
            (AttributeType::INTS, !proto.ints.is_empty()),
            (AttributeType::FLOATS, !proto.floats.is_empty()),
            (AttributeType::STRINGS, !proto.strings.is_empty()),
            (AttributeType::INT, proto.i.is_some_and(|value| value != 0)),
            (AttributeType::FLOAT, proto.f.is_some_and(|value| value != 0.0)),
            (AttributeType::STRING, proto.s.as_ref().is_some_and(|value| !value.is_empty())),
            (AttributeType::INT, proto.i.is_some() && proto.f.is_none() && proto.s.is_none()),
            (AttributeType::FLOAT, proto.f.is_some() && proto.i.is_none() && proto.s.is_none()),
        ];
        let kind = populated.into_iter().find(|field| field.1).map(|field| field.0);
        Ok(match kind.or(proto.r#type).unwrap_or_default() {
            AttributeType::INT => Attribute::Int(proto.i.unwrap_or_default()),
            AttributeType::FLOAT => Attribute::Float(proto.f.unwrap_or_default()),
            AttributeType::STRING => Attribute::Text(text(proto.s.as_deref().unwrap_or_default())),
            AttributeType::INTS => Attribute::Ints(proto.ints.clone()),
            AttributeType::FLOATS => Attribute::Floats(proto.floats.clone()),
            AttributeType::STRINGS => {
                Attribute::Texts(proto.strings.iter().map(|s| text(s)).collect())
            }
            _ => Attribute::Other,
        })
    }
}

/// How much of a call's name the names inside it repeat.
const MAX_PREFIX: usize = 200;
/// Any supported opset would do: `Identity` has not changed for tensors.
const IDENTITY_OPSET: i64 = 13;
