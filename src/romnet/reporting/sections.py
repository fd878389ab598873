"""The words and the order of a training report."""

from plotly.graph_objects import Figure

from romnet.reporting.numbers import Numbers
from romnet.reporting.page import Section
from romnet.reporting.verdict import verdict
from romnet.reporting.words import counted, percent, rounded

Figures = dict[str, Figure]

_MEASURES = {
    "grassmann": "the Grassmann distance between their simplified simulations",
    "sine": "the sine measure between their simplified simulations",
    "input": "the distance between their temperatures",
}


def sections(summary: Numbers, figures: Figures) -> list[Section]:
    several = summary["clusters"]["count"] > 1
    return [
        verdict(summary),
        _samples(summary, figures),
        _errors(summary, figures),
        *_clusters(summary, figures),
        *([_classifier(summary, figures)] if several else []),
        _models(summary),
        _time(summary, figures),
        _study(summary),
    ]


def _samples(summary: Numbers, figures: Figures) -> Section:
    columns = summary["samples"]
    rows = zip(*columns.values(), strict=True)
    return Section(
        "Sample fields",
        "Unseen fields, solved in full and predicted, on one colour scale. Check that the "
        "prediction peaks in the same places. Drag to turn the part, then scroll to zoom. "
        "Colours are averaged at the nodes; the table has the peaks at the integration points.",
        [figures["samples"]],
        [
            ["Field", "Quantity", "Error", "True peak", "Predicted peak", "Error of the peak"],
            *(
                [rank, quantity, percent(error), rounded(true), rounded(ours), percent(peak_error)]
                for rank, quantity, error, peak_error, true, ours in rows
            ),
        ],
    )


def _errors(summary: Numbers, figures: Figures) -> Section:
    found = summary["validation"]
    text = (
        "An error is the volume-weighted root mean square of the difference from the full solve, "
        "over that of the full solve. Every prediction also estimates its own error, and above "
        f"{percent(found['fallback_above'])} it falls back on the master model or the full solver. "
        "Points well under the diagonal are the ones to mind: their error was underestimated."
    )
    if failed := found["estimated_errors"].count(None):
        text += f"\n\nNot drawn: {counted(failed, 'field')} whose reduced solve did not converge."
    return Section("Errors", text, [figures["errors"], figures["estimated_error"]])


def _clusters(summary: Numbers, figures: Figures) -> list[Section]:
    clusters = summary["clusters"]
    alone = (
        "\n\nThis model has one cluster, so it needs no classifier, and its silhouettes are zero. "
        "The figures for other numbers of clusters show what splitting it would give."
    )
    return [
        Section(
            "Clusters",
            f"Each dot is one of {counted(len(clusters['sample']['field']), 'field')}, placed by "
            "multidimensional scaling (MDS) so that the distance between two dots follows "
            f"{_MEASURES[summary['training']['dissimilarity']]}. The lower the relative stress, "
            "the truer the map. Diamonds are the medoids, the most typical field of each cluster. "
            "Rings mark the test fields among these that the classifier sent to another cluster; "
            "expect them along the borders." + alone * (clusters["count"] == 1),
            [figures["mds_2d"], figures["mds_3d"]],
        ),
        Section(
            "Silhouettes",
            "A field's silhouette is near 1 deep inside its cluster, 0 on a border, and negative "
            "when it is on average closer to another cluster. A mean under about 0.5 says that the "
            "fields form a continuum which the clusters only tile. That is usual for random "
            "fields, and no fault of the predictions.",
            [figures["silhouettes"], figures["silhouette_by_count"]],
        ),
        Section(
            "Against clustering the temperatures",
            "The curves show how dissimilar two fields of one cluster are, for K clusters. The "
            "further left of the grey curve, the tighter the clusters. Where orange stays on grey, "
            "and colours mix on the map, similar temperatures do not make similar responses: "
            "clustering the temperatures would not have served.",
            [figures["intra_cluster"], figures["mds_2d"], figures["input_clusters"]],
        ),
    ]


def _classifier(summary: Numbers, figures: Figures) -> Section:
    scores = summary["classifier"]
    rows = zip(
        scores["confusion"], scores["precision"], scores["recall"], scores["f1"], strict=True
    )
    return Section(
        "Classifier",
        f"On {counted(scores['test_fields'], 'test field')}, the networks together chose the true "
        f"cluster for {percent(scores['accuracy'])} (balanced accuracy "
        f"{percent(scores['balanced_accuracy'])}). The errors above already include the wrong "
        "choices. Precision is the share of the fields sent to a cluster that belong there, recall "
        "the share of a cluster's fields that were sent to it, and F1 their harmonic mean.",
        [figures["networks"], figures["confusion"]],
        [
            ["Cluster", "Test fields", "Precision", "Recall", "F1"],
            *(
                [cluster, f"{sum(row):,}", *(f"{value:.3f}" for value in values)]
                for cluster, (row, *values) in enumerate(rows)
            ),
        ],
    )


def _models(summary: Numbers) -> Section:
    master, local = summary["models"]["master"], summary["models"]["local"]
    sizes = summary["clusters"]["sizes"]
    rows = [
        ("Master", sum(sizes), master["modes"], master["points"]),
        *zip(
            (f"Cluster {cluster}" for cluster in range(len(sizes))),
            sizes,
            local["modes"],
            local["points"],
            strict=True,
        ),
    ]
    return Section(
        "Reduced models",
        "A prediction is solved by the local model of its cluster, at a cost that grows with its "
        "modes and its integration points. The master model is built from "
        f"{counted(summary['cost']['snapshot_solves'], 'full solve')}, has a mean error of "
        f"{percent(master['error'])}, and is the first fallback. The full model has "
        f"{counted(summary['integration_points'], 'integration point')}.",
        table=[
            ["Model", "Fields", "Share", "Modes", "Integration points"],
            *(
                [name, f"{fields:,}", percent(fields / sum(sizes)), f"{modes:,}", f"{points:,}"]
                for name, fields, modes, points in rows
            ),
        ],
    )


def _time(summary: Numbers, figures: Figures) -> Section:
    cost = summary["cost"]
    return Section(
        "Training time",
        f"Wall time for {counted(cost['fields'], 'field')} and {cost['generated_fields']:,} more "
        "generated ones. A stage includes its full solves; one that was reused from an earlier run "
        "counts for the time that it took then.",
        [figures["stages"]],
    )


def _study(summary: Numbers) -> Section:
    heat = summary["temperature"]

    def span(limits: list[float]) -> str:
        return " to ".join(dict.fromkeys(map(rounded, limits))) + f" {heat['unit'] or 'degrees'}"

    elements = ", ".join(f"{count:,} {kind}" for kind, count in summary["element_kinds"].items())
    rows = [
        ["Mesh", f"{counted(summary['nodes'], 'node')}; {elements}"],
        *(
            [
                f"Material {name}",
                ", ".join(material["laws"])
                + f"; failure strain {material['failure_strain'] or 'not given'}",
            ]
            for name, material in summary["materials"].items()
        ),
        *(
            [key.replace("_", " ").capitalize(), _listed(list(summary[key]))]
            for key in ("node_sets", "element_sets", "surfaces", "supports", "loads")
            if summary[key]
        ),
        ["Time steps", summary["steps"]],
        ["Mean temperature", span(heat["mean"])],
    ]
    if random := summary["random"]:
        rows.append(["Standard deviation", span(random["std"])])
        rows.append(["Correlation length", rounded(random["correlation_length"])])
    return Section(
        "Study",
        "The model holds for this problem, and for fields like those that it was trained on.",
        table=[["Name", summary["name"]], *rows],
    )


def _listed(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
