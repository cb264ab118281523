from evalgate import Case, run_eval


def result_of(scorer, output, expected=None, **metadata):
    case = Case(input="q", expected=expected, metadata=metadata)
    return run_eval([case], lambda _: output, [scorer]).results[0]
