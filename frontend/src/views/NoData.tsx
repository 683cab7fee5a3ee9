import { Empty } from "../ui/messages";

export function NoData({ title, why }: { title: string; why: string }) {
  return (
    <Empty title={title}>
      <p>{why} Restart TensorBoard with a file of held-back rows, as raw as the model takes them:</p>
      <pre>tensorboard --logdir LOGS --featimp_data rows.csv --featimp_label COLUMN</pre>
    </Empty>
  );
}
