import { group } from "d3-array";
import { Fragment } from "preact";
import { useState } from "preact/hooks";
import type { VariableView } from "../../api/types";
import { formatShape, plural } from "../../lib/format";
import { exactly, matcher } from "../../lib/search";
import { sortedBy } from "../../lib/sort";
import { bind, place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Search } from "../../ui/controls";
import { Link } from "../../ui/Link";
import { Badge, NoMatch } from "../../ui/messages";
import { Table } from "../../ui/Table";

const ROLES: Record<VariableView["role"], string> = {
  weight: "Learnt in training and used to predict. Large values alone do not make a feature important.",
  other: "Not learnt: statistics of the data, lookup tables and counters. No measure of importance.",
  optimizer:
    "What the optimizer remembers between updates, mostly in slots that have a weight's shape. " +
    "For Adam these are running averages of the weight's gradients and of their squares, which " +
    "TensorFlow 1 saves as Adam and Adam_1. Kept for training, not used to predict, and no measure of importance.",
};

function RoleBadge({ role }: Pick<VariableView, "role">) {
  return <Badge tone={role === "weight" ? "estimated" : "plain"}>{role}</Badge>;
}

/** Says what each role among the variables means. */
function Roles({ variables }: { variables: VariableView[] }) {
  const present = (Object.keys(ROLES) as VariableView["role"][]).filter((role) =>
    variables.some((each) => each.role === role),
  );
  return (
    <dl class="roles">
      {present.map((role) => (
        <Fragment key={role}>
          <dt>
            <RoleBadge role={role} />
          </dt>
          <dd>{ROLES[role]}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

/** Each variable with a sentence on what it is. Slots fold under their weights, until a search finds them. */
export function VariablesCard({ variables, searchable }: { variables: VariableView[]; searchable: boolean }) {
  const { search } = place.value;
  const [unfolded, setUnfolded] = useState<string[]>([]);
  const keys = new Set(variables.map(({ key }) => key));
  const ownerOf = ({ slot_of }: VariableView) => (slot_of !== null && keys.has(slot_of) ? slot_of : null);
  const slots = group(variables, ownerOf);
  const matches = matcher(search);
  const rows = search
    ? variables.filter(({ key, name, explanation }) => [name, key, explanation].some(matches))
    : sortedBy(slots.get(null) ?? [], ({ role }) => Object.keys(ROLES).indexOf(role)).flatMap((owner) => [
        owner,
        ...(unfolded.includes(owner.key) ? (slots.get(owner.key) ?? []) : []),
      ]);

  const fold = ({ key }: VariableView) => {
    const count = slots.get(key)?.length;
    const open = unfolded.includes(key);
    const toggle = () => setUnfolded(open ? unfolded.filter((each) => each !== key) : [...unfolded, key]);
    return count && !search ? (
      <button type="button" class="text-button fold" aria-expanded={open} onClick={toggle}>
        {plural(count, "slot")}
      </button>
    ) : null;
  };
  const described = (variable: VariableView) => {
    const { key, numeric, explanation } = variable;
    const name = <code>{variable.name}</code>;
    return (
      <div class={ownerOf(variable) && !search ? "variable slot" : "variable"}>
        {numeric ? (
          <Link quiet to={{ view: "histograms", source: "variables", search: exactly(key) }}>
            {name}
          </Link>
        ) : (
          name
        )}
        {variable.name !== key && (
          <span class="stored-as">
            saved as <code>{key}</code>
          </span>
        )}
        <p>{explanation}</p>
      </div>
    );
  };
  const weights = variables.filter(({ role }) => role === "weight").length;
  return (
    <Card
      id="variables"
      title="Variables"
      subtitle={`${plural(weights, "weight")} among ${plural(variables.length, "tensor")}`}
      controls={searchable && <Search label="Search variables" {...bind("search")} />}
      rows={() =>
        (search ? rows : variables).map(({ numeric: _, ...variable }) => ({
          ...variable,
          shape: variable.shape.join(" x "),
        }))
      }
    >
      <Roles variables={variables} />
      {rows.length === 0 ? (
        <NoMatch what="variables" />
      ) : (
        <Table
          rows={rows}
          pageSize={100}
          columns={[
            { title: "Variable", cell: described },
            {
              title: "Role",
              cell: ({ role }) => <RoleBadge role={role} />,
            },
            { title: "Shape", kind: "number", cell: ({ shape }) => formatShape(shape) },
            { title: "Type", cell: ({ dtype }) => dtype },
            slots.size > 1 && { title: "Optimizer", cell: fold },
          ]}
        />
      )}
    </Card>
  );
}
