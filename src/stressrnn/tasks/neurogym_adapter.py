from stressrnn.tasks.task import Task


class NeuroGym(Task):
    pass
