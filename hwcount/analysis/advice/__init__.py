"""What to change in the program, as the replay of a finding chose it.

`subject` holds what is known of the finding. `wording` makes the advice from `edits` and
`true_sharing`, and `declarations` says what a patch would have to change.
"""
