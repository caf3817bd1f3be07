"""Which of 4,088 genes predict riboflavin production in 71 samples: stability selection.

The data are DSM's, published by Bühlmann, Kalisch and Meier (2014) and distributed in R's hdi
package as riboflavin. The file needs the outcome as y, and a column for each gene.
"""

import pandas as pd

import common
import sparsemetrics as spm


def main() -> None:
    parser = common.parser(__doc__, "riboflavin.csv or riboflavin.csv.gz")
    parser.add_argument("--subsamples", type=int, default=1000, help="default: 1000")
    arguments = parser.parse_args()
    genes = pd.read_csv(arguments.data)
    production = genes.pop("y")

    lasso = spm.lasso(genes, production)
    stable = spm.stability_selection(
        genes, production, pfer=1, threshold=0.6, n_subsamples=arguments.subsamples
    )
    print(f"The cross-validated lasso keeps {len(lasso.selected)} genes, with no error bound.\n")
    print(stable.summary())

    axes = common.panels(2, 2)
    lasso.plot("cv", ax=axes[0])
    lasso.plot("path", ax=axes[1])
    stable.plot("probability", ax=axes[2], top=15)
    stable.plot("path", ax=axes[3])
    common.save(axes[0], arguments.out, "riboflavin")


if __name__ == "__main__":
    main()
