// The runs ticked in a project's table. They belong to the tab, so they outlast paging, sorting and a visit to a run.

const keyOf = (project) => `runyard.ticked.${project}`;

export const loadTicks = (project) => new Set(JSON.parse(sessionStorage.getItem(keyOf(project))));
export const saveTicks = (project, ids) => sessionStorage.setItem(keyOf(project), JSON.stringify([...ids]));
