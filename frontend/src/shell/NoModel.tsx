import type { Overview } from "../api/types";
import { Link } from "../ui/Link";
import { Empty } from "../ui/messages";

export function NoModel({ overview }: { overview: Overview }) {
  return (
    <Empty title="No checkpoints in this logdir">
      <p>
        Features are read from saved weights. They appear here as soon as some are saved under the logdir:
      </p>
      <pre>{'keras.callbacks.ModelCheckpoint("logs/run/epoch-{epoch}.keras")'}</pre>
      <pre>
        {'torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()},\n' +
          '           f"logs/run/epoch-{epoch}.pt")'}
      </pre>
      <p>Lightning's and TensorFlow's checkpoints, safetensors, SavedModels and .h5 files work too.</p>
      {overview.runs.length > 0 && (
        <p>
          The logged <Link to={{ view: "histograms" }}>histograms</Link> and{" "}
          <Link to={{ view: "summaries" }}>summaries</Link> can be shown already.
        </p>
      )}
    </Empty>
  );
}
