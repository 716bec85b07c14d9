# A retry cannot mend a detector that is wrong.
/**/planner: {ros__parameters: {retries: 0}}
